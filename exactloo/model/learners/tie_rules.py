"""How each learner breaks ties, in words for a result's view."""

from typing import Final

from exactloo.model.learners.erm import ERM
from exactloo.model.learners.gibbs import Gibbs
from exactloo.model.learners.histogram import Histogram
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.least_squares import LeastSquares
from exactloo.model.learners.majority import Majority
from exactloo.model.learners.naive_bayes import NaiveBayes
from exactloo.model.learners.neighbors import Neighbors
from exactloo.model.learners.select import Select
from exactloo.model.learners.several import Several
from exactloo.model.learners.tree import Tree

_WINNER: Final = {"first": "the first", "last": "the last", "random": "a random"}


def tie_rule(learner: Learner) -> str:
    """What decides each kind of tie that the learner can meet.

    >>> tie_rule(Histogram("last"))
    'a tied vote goes to the last label'
    """
    match learner:
        case Histogram() | Majority():
            return _vote(learner.ties)
        case Neighbors():
            voters = "all examples as near as the k-th nearest vote"
            return f"{voters}, and {_vote(learner.ties)}"
        case Tree():
            cuts = "equal splits go to the first feature and its lowest cut"
            return f"{cuts}, and {_vote('first')}"
        case NaiveBayes():
            return "equal scores go to the first label that has examples"
        case ERM():
            return f"equal errors go to {_WINNER[learner.ties]} hypothesis"
        case Gibbs():
            return "hypotheses with equal errors are drawn by their prior"
        case LeastSquares():
            return "equal losses go to the shortest weights"
        case Select():
            rules = dict.fromkeys(map(tie_rule, learner.learners))
            return "; ".join(["equal estimates go to the first learner", *rules])
        case Several():
            members = learner.mapping.items()
            return "; ".join(f"for {name}, {tie_rule(each)}" for name, each in members)
    return "the learner's own code decides"


def _vote(ties: str) -> str:
    return f"a tied vote goes to {_WINNER[ties]} label"
