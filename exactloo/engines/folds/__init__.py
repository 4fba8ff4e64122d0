"""Estimators that hold out several examples at once, on the count vectors of a symmetric learner.

A fold's fit depends only on the sample's counts n and the fold's counts f. So each f <= n is fitted once,
however many folds, and ways to fill them, it stands for.
"""
