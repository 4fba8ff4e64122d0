"""The learners. Start with `learner.py`, which says what each must give the methods.

The built-in learners:

    erm, gibbs, histogram, majority   on a class of hypotheses, or by a vote
    neighbors, tree, naive_bayes      on the points' features
    least_squares                     the one that predicts numbers
    contrived                         those of the papers' lower bounds
    hypotheses, vectors, ties         arguments that several of them share
    features, signs                   the points' features, and exact comparisons
    formula, tree_formula             their rules without branches, for a vector unit
    tree_depth                        a tree's cost
    by_rows/                          their forms for simulations on many points

A user's own:

    rules                             a function
    checked_rule, rule_forms          checking that function, and calling it
    compiled_rule                     that function inside a kernel
    scikit                            a scikit-learn estimator
    estimator_rule, estimator_inputs  checking the estimator, and what it is given
    twins                             the built-in learner that is like it

Learners made of others:

    composite                         what they share
    select                            one that picks a member by cross-validation
    several, joint                    the learners of one call, and their one spec

Outside any job:

    tie_rules                         how a learner breaks ties, in words
    kinds                             rebuilding a learner from a saved file
    earlier_defaults                  what stored files mean by default features

Checkpoints know a user's learner by the module, the class and the attributes of every
`Learner` in it, and of the `Hypotheses` and `Vectors` that those hold. So none of these
may be moved or renamed.
"""
