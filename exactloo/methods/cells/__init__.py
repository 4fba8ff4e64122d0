"""The cells method, for learners that predict by a vote: `Histogram` and `Majority`.

A *block* is a set of points that share one vote, among the examples that fall on them.
For `Histogram` each point is a block, and for `Majority` all points are one block.
Every statistic is a sum over the blocks, and a block's part depends only on its own
counts n = (n_y), one for each label y, and on the coins that break ties.

The counts of a sample of m examples are multinomial. They have the law of independent
Poisson counts, given that these total m. So the joint law of the statistics is one
coefficient of a product:

    G_x(z, u) = the sum over n of  prod_y Poisson(n_y; m p(x, y)) z^|n| E u^key_x(n)
    Pr[key]   = [z^m u^key] prod_x G_x(z, u) / Poisson(m; m)

Here key_x(n) is the row of statistics that block x adds, and E averages over the coins.

    method      `Cells`, which picks the way to a request by its scheme. Start here.
    by_counts   the way for leave-one-out, a change, or f alone
    kfold/      the way for plain k-fold, which has its own introduction
    losses/     the ways for other scores and for given folds, which have one too
    votes       what a block's counts add to the key
    product     each G_x, their product, and its coefficient of z^m
    series      how a series is stored, and the kernels that fill and multiply series
    costs       the order in which blocks are multiplied, and the count of that work
    one_block   a problem of one block, which needs no product

Means and covariances need no distribution, and are served for more schemes:

    vote_moments        the precision, and the covariances from the raw moments
    moments             the raw moments, under any estimator
    class_moments       its part for fixed class sizes and stratified folds
    bootstrap_moments   the raw moments, beside the bootstrap
    sample_moments      the moments on a given sample, over all shuffles
    shuffles            its part for one fold and for two

Under permuted labels each block has a fixed number of examples, so G_x keeps only those
terms. The first label's count then follows from the others', and no variable counts it.
"""
