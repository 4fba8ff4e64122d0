"""Monte Carlo: draw samples and refit.

Simulation shares only definitions with the exact methods, so it can check them.

    job           the method, its work and its chunks
    permutations  the same for a permutation test, whose values stay exact

For each chunk of draws:

    sampling      draws the samples
    folds         lists their fits, and `splitters` those of a user's splitter
    fitters       makes the fits, in the `kernel` or as a learner's `by_rows` says
    statistics    adds up the losses, and `squares` those of `LeastSquares`
"""
