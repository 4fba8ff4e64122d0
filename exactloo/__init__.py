"""Exact distributions of cross-validation estimates on small finite domains."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exactloo import bounds, constructions, testing
    from exactloo.api.distribution import distribution, statistic
    from exactloo.api.instability import instability
    from exactloo.api.moments import moments
    from exactloo.api.permutation_test import permutation_test
    from exactloo.api.plan import plan
    from exactloo.api.simulate import simulate
    from exactloo.api.tie_mass import tie_mass
    from exactloo.base.errors import ExactlooError, ExactlooWarning, TooLarge
    from exactloo.model.learners.erm import ERM
    from exactloo.model.learners.gibbs import Gibbs
    from exactloo.model.learners.histogram import Histogram
    from exactloo.model.learners.least_squares import LeastSquares
    from exactloo.model.learners.majority import Majority
    from exactloo.model.learners.naive_bayes import NaiveBayes
    from exactloo.model.learners.neighbors import Neighbors
    from exactloo.model.learners.rules import CountRule, SequenceRule
    from exactloo.model.learners.scikit import Sklearn
    from exactloo.model.learners.select import Select
    from exactloo.model.learners.tree import Tree
    from exactloo.model.problem import Problem
    from exactloo.model.sample import Sample
    from exactloo.results.curve import Curve
    from exactloo.results.distribution import Distribution
    from exactloo.results.loading import load
    from exactloo.results.moments import Moments
    from exactloo.results.permutation_test import PermutationTest
    from exactloo.results.plan import Plan
    from exactloo.results.table import Table
    from exactloo.results.worst_case import WorstCase
    from exactloo.studies.curve import curve
    from exactloo.studies.table import table
    from exactloo.studies.verify import verify
    from exactloo.studies.worst_case import worst_case
    from exactloo.theory.rates import Rate, rate
    from exactloo.theory.statements.calls import check, claims
    from exactloo.theory.statements.results import Check
    from exactloo.validation.validate import validate, validate_mean
    from exactloo.validation.verdict import Verdict

__version__ = "0.3.0"

__all__ = [
    "ERM",
    "Check",
    "CountRule",
    "Curve",
    "Distribution",
    "ExactlooError",
    "ExactlooWarning",
    "Gibbs",
    "Histogram",
    "LeastSquares",
    "Majority",
    "Moments",
    "NaiveBayes",
    "Neighbors",
    "PermutationTest",
    "Plan",
    "Problem",
    "Rate",
    "Sample",
    "Select",
    "SequenceRule",
    "Sklearn",
    "Table",
    "TooLarge",
    "Tree",
    "Verdict",
    "WorstCase",
    "bounds",
    "check",
    "claims",
    "constructions",
    "curve",
    "distribution",
    "instability",
    "load",
    "moments",
    "permutation_test",
    "plan",
    "rate",
    "simulate",
    "statistic",
    "table",
    "testing",
    "tie_mass",
    "validate",
    "validate_mean",
    "verify",
    "worst_case",
]

# Names load on first use, so that `exactloo --help` imports nothing heavy.
_HOMES = {
    "Check": "theory.statements.results",
    "CountRule": "model.learners.rules",
    "Curve": "results.curve",
    "Distribution": "results.distribution",
    "ERM": "model.learners.erm",
    "ExactlooError": "base.errors",
    "ExactlooWarning": "base.errors",
    "Gibbs": "model.learners.gibbs",
    "Histogram": "model.learners.histogram",
    "LeastSquares": "model.learners.least_squares",
    "Majority": "model.learners.majority",
    "Moments": "results.moments",
    "NaiveBayes": "model.learners.naive_bayes",
    "Neighbors": "model.learners.neighbors",
    "PermutationTest": "results.permutation_test",
    "Plan": "results.plan",
    "Problem": "model.problem",
    "Rate": "theory.rates",
    "Sample": "model.sample",
    "Select": "model.learners.select",
    "SequenceRule": "model.learners.rules",
    "Sklearn": "model.learners.scikit",
    "Table": "results.table",
    "TooLarge": "base.errors",
    "Tree": "model.learners.tree",
    "Verdict": "validation.verdict",
    "WorstCase": "results.worst_case",
    "check": "theory.statements.calls",
    "claims": "theory.statements.calls",
    "curve": "studies.curve",
    "distribution": "api.distribution",
    "instability": "api.instability",
    "load": "results.loading",
    "moments": "api.moments",
    "permutation_test": "api.permutation_test",
    "plan": "api.plan",
    "rate": "theory.rates",
    "simulate": "api.simulate",
    "statistic": "api.distribution",
    "table": "studies.table",
    "tie_mass": "api.tie_mass",
    "validate": "validation.validate",
    "validate_mean": "validation.validate",
    "verify": "studies.verify",
    "worst_case": "studies.worst_case",
}
_MODULES = {"bounds", "constructions", "testing"}


def __dir__() -> list[str]:
    return sorted(__all__)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"exactloo.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'exactloo' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"exactloo.{_HOMES[name]}"), name)
        return globals()[name]
