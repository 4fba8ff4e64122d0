"""The papers' examples, each as a `(problem, learner)` pair."""

from exactloo.theory.constructions import fair_majority, tied_minimizers, two_minimizers

__all__ = ["fair_majority", "tied_minimizers", "two_minimizers"]
