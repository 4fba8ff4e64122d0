"""The distribution, moments and plan commands."""

from typing import Any

import click

import exactloo
from exactloo.cli import options
from exactloo.cli.printing import Output

_request = options.together(
    options.pair,
    options.size,
    options.of,
    options.exact(),
    options.method,
    options.class_sizes,
)


@click.command(epilog=options.PROBLEM_HELP)
@_request
@options.device
@options.running
@options.plotted_output
def distribution(output: Output, **arguments: Any) -> None:
    """The exact distribution of one or more quantities.

    \b
    exactloo distribution coin --learner majority -m 10
    exactloo distribution problem.csv --learner histogram -m 20 --of loo,true --format csv
    """
    output.check_saved()
    output.show(exactloo.distribution(**arguments))


@click.command(epilog=options.PROBLEM_HELP)
@_request
@options.running
@options.output
def moments(output: Output, **arguments: Any) -> None:
    """Means, variances and correlations, even where the distribution is too large.

    \b
    exactloo moments zipf:points=32 --learner histogram -m 60 --of loo,true,deviation --no-exact
    """
    output.show(exactloo.moments(**arguments))


@click.command(epilog=options.PROBLEM_HELP)
@_request
@options.device
@options.running
@options.output
def plan(output: Output, **arguments: Any) -> None:
    """What a distribution would cost, without running it.

    \b
    exactloo plan zipf:points=4 --learner thresholds -m 60
    """
    output.show(exactloo.plan(**arguments))
