"""The subcommands `worst-case` and `curve`, which are about many problems at once."""

from typing import Any

import click

import exactloo
from exactloo.cli import option_types, options, reading
from exactloo.cli.output import Output


def _column_option(default: str) -> options.Decorator:
    return click.option(
        "--of",
        metavar="COLUMN",
        default=default,
        show_default=True,
        help="A table's column: mean, mse, rms, var, std, cov, cdf, sf, pmf or "
        "instability of something.",
    )


@click.command("worst-case")
@click.option(
    "--learner", metavar="NAME", multiple=True, required=True, help=options.LEARNER_HELP
)
@click.option(
    "--points",
    type=option_types.whole,
    metavar="N",
    required=True,
    help="The number of points.",
)
@click.option(
    "--labels",
    type=option_types.whole,
    metavar="N",
    default="2",
    show_default=True,
    help="The number of labels.",
)
@options.together(options.size, _column_option("mse(loo-true)"))
@click.option(
    "--gap",
    metavar="NUMBER",
    default="0.01",
    show_default=True,
    help="Stop once the proved bound is within this share of the value attained.",
)
@options.together(
    options.scoring, options.workers, options.budget, options.progress, options.output
)
def worst_case(output: Output, learner: tuple[str, ...], **arguments: Any) -> None:
    """The greatest value of a column over all problems, with a proved bound.

    If the budget ends before the gap closes, the command warns, and shows the bracket
    that it has proved.

    \b
    exactloo worst-case --learner thresholds --points 2 -m 6
    exactloo worst-case --learner majority --points 1 -m 20 --of "instability(cv)"
    """
    output.check_unrounded()
    output.show(exactloo.worst_case(options.learners_in(learner), **arguments))


@click.command(epilog=options.PROBLEM_HELP)
@click.argument("problem", metavar="START")
@click.argument("end")
@options.together(options.learner_and_columns, options.size)
@options.together(_column_option("mean(loo)"), options.method, options.scoring)
@options.together(options.running, options.plotted_output)
def curve(
    output: Output, problem: str, end: str, learner: tuple[str, ...], **arguments: Any
) -> None:
    """A column as an exact formula in t, on the problems (1 - t) START + t END.

    START and END are each a PROBLEM, and the options for reading a file are for both.

    \b
    exactloo curve coin:p=0 coin:p=1 --learner majority -m 4 --of "mse(loo-true)"
    exactloo curve coin:p=0 coin:p=1 --learner majority -m 4 --format latex
    """
    from exactloo.studies.names import pair_named

    output.check_unrounded()
    declared = reading.taken_from(arguments)
    first, made = pair_named(problem, options.learners_in(learner), reading=declared)
    last, _ = pair_named(end, made, reading=declared)
    output.show(exactloo.curve(first, last, made, **arguments))
