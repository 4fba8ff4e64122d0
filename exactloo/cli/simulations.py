"""The simulate and validate commands."""

import sys
from pathlib import PurePath
from typing import IO, Any

import click

import exactloo
from exactloo.base.errors import ExactlooError
from exactloo.cli import options, values
from exactloo.cli.printing import Output
from exactloo.cli.program import FAILED

_experiment = options.together(options.pair, options.size, options.of, options.class_sizes)


@click.command(epilog=options.PROBLEM_HELP)
@_experiment
@click.option("--draws", type=values.whole, metavar="N", required=True, help="How many samples to draw.")
@click.option("--seed", type=values.whole, metavar="N", help="Makes the draws repeatable.")
@options.running
@click.option(
    "--format",
    type=click.Choice([*options.FORMATS, "npy"], case_sensitive=False),
    help="By default text, or what the extension of -o says.",
)
@options.destination
@options.plot
def simulate(format: str | None, path: str | None, plot: str | None, **arguments: Any) -> None:
    """Monte Carlo draws of one or more quantities.

    \b
    exactloo simulate coin --learner majority -m 10 --draws 1000 --seed 1
    exactloo simulate zipf:points=8 --learner histogram -m 20 --of loo,true --draws 1e6 -o draws.npy
    """
    binary = path is not None and PurePath(path).suffix.lower() == ".npy"
    output = Output.checked(path, format or ("npy" if binary else None), None).plotting(plot, arguments["of"])
    if output.format == "npy" and output.path is None:
        raise ExactlooError("the npy format needs a file: add -o draws.npy")
    output.show_draws(exactloo.simulate(**arguments), arguments["of"])


@click.command(epilog=options.PROBLEM_HELP)
@_experiment
@click.argument("draws", required=False)
@click.option(
    "--column",
    type=values.headings,
    metavar="NAME",
    help="The column of DRAWS to read. For several quantities, one for each, with commas between them.",
)
@click.option("--mean", metavar="X", help="Judge a reported mean, in place of DRAWS.")
@click.option("-n", "n", type=values.whole, metavar="N", help="The number of draws behind --mean.")
@click.option("--alpha", metavar="P", default="0.001", show_default=True, help="The most false alarms.")
@options.exact(False)
@options.running
@options.plotted_output
def validate(
    draws: str | None,
    column: tuple[str, ...] | None,
    mean: str | None,
    n: int | None,
    alpha: str,
    output: Output,
    **arguments: Any,
) -> None:
    """Whether draws from a simulation fit the exact distribution, and if not, why.

    DRAWS is a .npy file, CSV, .xlsx, plain numbers or what R prints. Without it, or as -, they come from
    standard input. The exit status is 1 if they fail.

    \b
    exactloo validate coin draws.csv --learner majority -m 10
    exactloo validate coin --learner majority -m 10 --mean 0.51 -n 1000
    """
    from exactloo.io.draws import read_draws
    from exactloo.model.quantities import is_quantity

    if (mean is None) != (n is None) or (mean is not None and draws is not None):
        raise ExactlooError("give either DRAWS, or both --mean and -n")
    if mean is not None and column is not None:
        raise ExactlooError("--column chooses from DRAWS, so it does not go with --mean")
    context, workers = click.get_current_context(), arguments["workers"]
    budgeted = context.get_parameter_source("budget") is click.core.ParameterSource.COMMANDLINE
    running: Any = {"workers": workers} | ({"budget": arguments["budget"]} if budgeted else {})
    if mean is not None and n is not None:
        verdict = exactloo.validate_mean(mean, n, exactloo.distribution(**arguments), alpha, **running)
    else:
        read = read_draws(_source(draws), arguments["of"], column, is_quantity=is_quantity)
        verdict = exactloo.validate(read, exactloo.distribution(**arguments), alpha, **running)
    output.show(verdict)
    if not verdict:
        context.exit(FAILED)


def _source(draws: str | None) -> str | IO[bytes]:
    """The file of draws, or standard input."""
    if draws is not None and draws != "-":
        return draws
    if sys.stdin is None:
        raise ExactlooError("standard input is closed; name a file of draws after PROBLEM, or pipe them in")
    if draws is None and sys.stdin.isatty():
        raise ExactlooError("name a file of draws after PROBLEM, or pipe them in")
    return sys.stdin.buffer
