"""The whole law of plain k-fold, for a vote between two labels.

Mark each example of fold j by u_j, and each held-out mistake by w. If fold j has a_j of
a block's examples with the leading label and b_j with the other, the block gives

    weight * prod_j u_j^(a_j + b_j) / (a_j! b_j!) * w^mistakes.

Let H_x be the sum of these terms for block x. The blocks are tied together only by the
folds' sizes s_j, so

    Pr[k mistakes] = [w^k prod_j u_j^s_j] prod_x H_x * prod_j s_j! / orders,

where weight / orders is the chance of one ordered sample. H_x is symmetric in u, so it
is a table with a column for each *shape*: the numbers of its examples in the folds,
sorted. The coefficient of prod_j u_j^s_j is a mean over vectors u of roots of unity.
Those terms cancel, so all work is modulo primes, and floats are rounded from fractions.

    method      `KFoldLaw`, which checks a request and runs the passes. Start here.
    terms       what each block may hold, and where that goes in its polynomial
    shapes      the shapes, and how their symmetric polynomials are evaluated
    table       the coefficients of each H_x
    necklaces   the vectors of roots of unity, up to their symmetries
    roots       the mean over roots of unity of the product of the H_x
    costs       the count of all that work
"""
