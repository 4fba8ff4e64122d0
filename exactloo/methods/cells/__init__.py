"""The cells method, for learners that decide each block of points by a vote of its own examples.

Every measure is then a sum over blocks. Given their total, independent Poisson counts are multinomial, so the
joint law is one coefficient of a product of generating functions, one for each block:

    Pr[key] = scale * [z^m u^key] prod over blocks of (sum over its counts n of Poisson(n) z^|n| u^key(n)).

`votes` says what a block's counts lead to, `terms` makes its generating function, and `series` multiplies
them. One block needs no product: see `majority`. Moments need only series in z: see `moments`.
"""
