"""The chain method: ERM with two labels, over hypotheses on a line or on a tree.

Points that no hypothesis tells apart form a *site*. A class of VC dimension 1 is a
tree: its nodes are the hypotheses, and crossing an edge changes the label of one site.
Thresholds are a tree without forks, a *chain*.

Fix a hypothesis t. The *level* of another is its mistakes minus those of t. On the way
out from t, a site raises the level by the examples that t gets right there, and lowers
it by those that t gets wrong. t wins if no level is below its *floor*, which is 1 for a
hypothesis that would win a tie against t, and 0 for the others.

Make the counts independent Poisson variables, and condition on their total at the end.
The level is then a random walk on each branch that leaves t, and the branches are
independent. So the work is polynomial in the sites and in m, and every term is
positive.

    method     `Chain`: which requests it serves, and their cost. Start here.
    tree       finds the tree in a table of hypotheses
    outward    `loo` and `train` on a chain, by walks that start at the winner
    inward     `true` and the stability quantities on any tree: which tables to compute
    tables     computing those tables
"""
