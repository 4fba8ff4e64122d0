"""k-fold, holdout and leave-p-out, for the counts method.

`kernel` has the formula and the visitors. `visits` has a class for each scheme, which
builds that scheme's visitors and counts their work.
"""
