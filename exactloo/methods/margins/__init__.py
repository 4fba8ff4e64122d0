"""The margins method, for two labels and a learner that sees only its hypotheses' mistakes.

Points on which every hypothesis agrees with itself, h(x) = h(x'), form a *site*. At a site s the sample has
t_s *pairs* of opposite labels, and a *margin* of a_s more examples with one label. Every hypothesis makes
one mistake on a pair, so all fits depend on the signed margins alone, and there are far fewer of those than
count vectors. With T = (m - sum a_s) / 2, they have the probability

    scale * prod_s tilt_s * [z^T] prod_s series_s(z),   series_s(z) = sum_t major_s[t + a_s] minor_s[t] z^t.

Here `major` and `minor` are the Poisson terms of the site's likelier and rarer label, and `tilt` is 1, or
(minor mean / major mean)^a_s if the margin is *flipped*, that is, has the rarer label.

A site is *critical* if a hypothesis that one example could make the winner differs there from the winner.
Without critical sites every fit gives the winner. `kernel` walks the margins, `line` holds the polynomials,
and `disputes` records the margins that have critical sites.
"""
