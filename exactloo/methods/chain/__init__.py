"""The chain method: ERM with two labels, over a tree, stumps or intervals.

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

Stumps and intervals have VC dimension 2, so they form no tree. But once one more number
is fixed, the winner's *lead*, their conditions are again those of a walk along a line.

    method     `Chain`: which requests it serves. Start here.
    route      what it asks of the code for one sort of class
    grid       adding a site to a table, for the walks along a line

VC dimension 1:

    tree       finds the tree in a table of hypotheses
    on_tree    its route: the work, and the quantities
    outward    `loo` and `train` on a chain, by walks that start at the winner
    inward     `true` and the stability quantities on any tree: which tables to compute
    tables     computing those tables

Stumps and intervals:

    shapes     finds them in a table of hypotheses
    leads      what their routes share: the keys, and the sum over leads
    corridor   the walk from level 0 to the lead, which both have
    stumps     that walk round a cycle
    intervals  that walk between two sides
    sides      Kadane's walk along a side, on the tables of `planes`
    costs      the work of all this
"""
