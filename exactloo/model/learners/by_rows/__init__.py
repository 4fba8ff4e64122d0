"""The learners again, for simulations on real data: many points, with few rows each.

A `Rule` starts from the counts for every prediction. That is quickest on a few points,
but on a thousand it repeats nearly all of its work. The forms here predict exactly what
the rule does, and share that work.

    forms           what a `LearnerSpec` may offer as its `by_rows`
    least_squares   one inverse for all labellings, and the leverages
    naive_bayes     tables of the features' values, kept up to date
    neighbors       the rule itself, with its time on sparse counts
    scores          the score of each hypothesis, kept up to date
    tree            one tree for all predictions, or for all of leave-one-out
"""
