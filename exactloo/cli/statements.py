"""The check and claims commands."""

from typing import Any

import click

import exactloo
from exactloo.cli import options, values
from exactloo.cli.printing import Output
from exactloo.cli.program import FAILED

_PARAMETERS = {
    "beta1": "The probability in a stability. By default, the tightest.",
    "beta2": "The tolerance in a stability. By default, the tightest.",
    "gamma1": "The probability in overestimation. By default, the tightest.",
    "gamma2": "The tolerance in overestimation. By default, the tightest.",
    "gamma": "The free parameter of KR-Thm4.5. By default, delta.",
    "tau": "The threshold of KR-Thm5.3. By default, the tightest.",
    "c": "The constant of KR-Lem4.5.",
}


@click.command(epilog=options.PROBLEM_HELP)
@click.argument("statement")
@options.together(options.pair, options.size)
@click.option("--delta", metavar="NUMBER", default="1/20", show_default=True, help="The chance of failure.")
@click.option(
    "--form",
    type=click.Choice(("corrected", "printed"), case_sensitive=False),
    default="corrected",
    show_default=True,
    help="Our reading of the statement, or as it was published.",
)
@click.option("--hypotheses", metavar="FILE", help="The class, for a learner that states none.")
@click.option("--sizes", type=values.wholes, metavar="N,N", help="Where to show an O or Omega claim.")
@options.together(
    *(click.option(f"--{name}", metavar="NUMBER", help=text) for name, text in _PARAMETERS.items())
)
@options.together(options.running, options.output)
def check(output: Output, hypotheses: str | None, **arguments: Any) -> None:
    """Both sides of one statement of the papers, such as KR-Thm4.2 or RS-Lem3.1.

    The exit status is 1 if it is violated.

    \b
    exactloo check KR-Thm4.2 coin --learner majority -m 8000 --delta 1/2
    exactloo check KR-Thm5.3 cancelling_jumps -m 4 --form printed
    """
    from exactloo.io.hypotheses import read_hypotheses

    problem = arguments["problem"]
    table = None if hypotheses is None else read_hypotheses(hypotheses, problem.points, problem.labels)
    found = exactloo.check(hypotheses=table, **arguments)
    _show(output, found, found.verdict == "violated")


@click.command()
@click.argument("statements", nargs=-1)
@options.together(options.running, options.output)
def claims(output: Output, statements: tuple[str, ...], **arguments: Any) -> None:
    """Every statement of the papers, or those named, on its own construction.

    The exit status is 1 if any verdict is not the expected one.

    \b
    exactloo claims
    exactloo claims KR-Thm5.3 RS-Eq4
    """
    found = exactloo.claims(statements or None, **arguments)
    _show(output, found, bool(found.unexpected))


def _show(output: Output, found: Any, failed: bool) -> None:
    """Exact values run to thousands of digits, so plain text has the short view unless asked otherwise."""
    if output == Output(None, "text", None):
        output.show_text(f"{found!r}\n")
    else:
        output.show(found)
    if failed:
        click.get_current_context().exit(FAILED)
