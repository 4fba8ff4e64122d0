"""The sequences method: the definitions, summed over every ordered sample.

    Pr[key] = sum over z_1..z_m of  prod_i p(z_i) * Pr[key | z_1..z_m].

With fixed class sizes, only samples with those label counts are walked, each order of labels equally likely.

`engine` walks the samples. A *trial* is what a group of quantities does with one of them: the fits that it
names, one by one. They are in `holding_out` and `replacing`.
"""
