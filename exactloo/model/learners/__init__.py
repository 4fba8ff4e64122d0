"""The learners. Start with `learner.py`, which says what a learner must give the
methods.

    erm, gibbs, histogram, least_squares, majority, neighbors    the built-in learners
    tree, naive_bayes                                            two more, on the points' features
    tree_depth                                                   a tree's cost
    features, signs                                              their features, and their exact comparisons
    contrived                                                    the learners of the papers' lower bounds
    rules, scikit                                                a user's function, or estimator
    checked_rule, rule_forms, compiled_rule                      checking and calling a user's function
    estimator_rule, estimator_inputs                             the same for an estimator
    twins                                                        the compiled learner for an estimator
    hypotheses, vectors, ties                                    arguments that several learners share
    kinds                                                        rebuilding a learner from a saved file
    earlier_defaults                                             stored files' defaults

Checkpoints know a user's learner by the module, the class and the attributes of every
`Learner` in it, and of the `Hypotheses` and `Vectors` that those hold. So none of these
may be moved or renamed.
"""
