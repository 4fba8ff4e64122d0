"""The papers' bounds as functions. Each docstring gives the formula and its source."""

from exactloo.theory.bounds import (
    central_mass,
    erm_error_stability,
    erm_gap,
    error_stable_gap,
    gibbs_gap,
    gibbs_overestimate,
    gibbs_shortfall,
    hypothesis_stable_gap,
    lead_mass,
    majority_training,
    majority_weak,
    missed_minimizer,
    near_erm_gap,
    randomized_gap,
    uniform_convergence,
    unstable_tail,
)

__all__ = [
    "central_mass",
    "erm_error_stability",
    "erm_gap",
    "error_stable_gap",
    "gibbs_gap",
    "gibbs_overestimate",
    "gibbs_shortfall",
    "hypothesis_stable_gap",
    "lead_mass",
    "majority_training",
    "majority_weak",
    "missed_minimizer",
    "near_erm_gap",
    "randomized_gap",
    "uniform_convergence",
    "unstable_tail",
]
