"""What the view of any result says about the request behind it."""

from exactloo.base.sheet import Entry
from exactloo.model.learners.several import Several
from exactloo.model.problem import summary
from exactloo.model.request import Request
from exactloo.model.schemes import Change
from exactloo.model.scores import ERROR
from exactloo.model.user_statistic import FunctionRequest


def facts_of(request: Request, method: str) -> dict[str, Entry]:
    """The lines printed above a result's table. The tie rule is in the learner's
    `repr`."""
    facts: dict[str, Entry] = (
        {"sample": request.sample._summary}
        if request.sample
        else {"problem": summary(request.problem)}
    )
    if isinstance(request.learner, Several):
        facts |= {
            f"learner {name}": repr(each)
            for name, each in request.learner.mapping.items()
        }
    else:
        facts["function" if isinstance(request, FunctionRequest) else "learner"] = repr(
            request.learner
        )
    if not request.sample:
        facts["m"] = request.m
    if request.score != ERROR:
        facts["scoring"] = str(request.score)
    if request.class_sizes is not None and not request.sample:
        facts["class sizes"] = ", ".join(map(str, request.class_sizes))
    if isinstance(request.scheme, Change) and request.position != request.m - 1:
        facts["position"] = request.position
    return facts | {
        "method": method,
        "arithmetic": "exact" if request.exact else "float",
    }
