"""What the view of any result says about the request behind it."""

from exactloo.base.sheet import Entry
from exactloo.model.learners.several import Several
from exactloo.model.learners.tie_rules import tie_rule
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.schemes import Change
from exactloo.model.scores import ERROR
from exactloo.model.user_statistic import FunctionRequest


def facts_of(request: Request, method: str) -> dict[str, Entry]:
    """The lines above a result's table."""
    sampling = request.sampling.description()
    source = next(iter(sampling))
    facts = {source: sampling[source]}
    if isinstance(request.learner, Several):
        for name, learner in request.learner.mapping.items():
            facts[f"learner {name}"] = repr(learner)
    elif isinstance(request, FunctionRequest):
        facts["function"] = repr(request.learner)
    else:
        facts["learner"] = repr(request.learner)
    facts |= tie_facts(request)
    if "m" in sampling:
        facts["m"] = sampling["m"]
    if request.score != ERROR:
        facts["scoring"] = str(request.score)
    if request.cv:
        facts["cv"] = request.cv.title
    facts |= sampling  # Those that are there already keep their places.
    if request.scheme_of(Change) and request.position != request.m - 1:
        facts["position"] = request.position
    facts["method"] = method
    facts["arithmetic"] = "exact" if request.exact else "float"
    return facts


def tie_facts(request: Request) -> dict[str, Entry]:
    """On a given sample, a line for each learner's tie rule.

    Such a result is set beside other software's, from which a tie may make it differ.
    """
    if not isinstance(request.source, Sample) or isinstance(request, FunctionRequest):
        return {}
    if not isinstance(request.learner, Several):
        return {"ties": tie_rule(request.learner)}
    learners = request.learner.mapping
    return {f"ties of {name}": tie_rule(each) for name, each in learners.items()}
