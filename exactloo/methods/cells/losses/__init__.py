"""The law of a vote's losses under any score, for leave-one-out and for given folds.

It is one coefficient of a product over the blocks, as for mistakes. But a score may
need several counts, such as the false positives and the false negatives, and each of
these *digits* has a variable of its own.

    method      `Losses` and `GivenFolds`, which check a request and run it. Start here.
    digits      the whole numbers from which the losses follow
    terms       what a block's predictions add to them
    plan        the axes of the product, and the order of its blocks
    product     the product
    costs       the count of its work
"""
