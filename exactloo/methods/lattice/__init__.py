"""The lattice method: means and covariances for any learner that ignores order.

`shared/events.py` turns a moment into a few events, so that no folds are dealt. For two
tested examples z and z' in different folds,

    E[loss * loss'] = sum over C of  Pr[C] * sum over z, z' of
                      p_z p_z' * A_z(C + z') * A_z'(C + z).

C is the *state* of the examples that both fits share: their counts, or as little of
them as the learner reads. A_z(n) is the mean loss on z of the fit on n and on that
fit's own examples. It comes from the table of fits by one averaging step for each own
example: A(n) <- sum over u of p_u A(n + u). Pr[C] comes from the same step, run
forward. So the work is a few passes over tables that have an entry for each state.

    method    `Lattice`: the requests that it serves, and its passes. Start here.
    sums      each event as a sum of products of tables, and the moments from those
    states    the states as the points of a lattice, stored line by line
    tables    the tables of one pass, and the kernels that fill them
"""
