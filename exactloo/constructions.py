"""Examples for the papers' statements, each as a `(problem, learner)` pair."""

from exactloo.theory.constructions import (
    anchored_switches,
    cancelling_erm,
    cancelling_jumps,
    fair_majority,
    gibbs_coin,
    random_signs,
    rotations,
    switches,
    tied_minimizers,
    two_minimizers,
)

__all__ = [
    "anchored_switches",
    "cancelling_erm",
    "cancelling_jumps",
    "fair_majority",
    "gibbs_coin",
    "random_signs",
    "rotations",
    "switches",
    "tied_minimizers",
    "two_minimizers",
]
