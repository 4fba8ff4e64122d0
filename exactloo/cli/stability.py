"""The instability, tie-mass and rate commands."""

from typing import Any

import click

import exactloo
from exactloo.cli import options, values
from exactloo.cli.printing import Output

_notion = options.named(
    "--notion", "cv", "cv, overlap, weak-hypothesis, training, hypothesis, error or overestimate."
)


@click.command(epilog=options.PROBLEM_HELP)
@options.together(options.pair, options.size, _notion)
@click.option(
    "--beta", metavar="NUMBER", default="0", show_default=True, help="The change that is tolerated."
)
@click.option(
    "--strict/--no-strict", default=True, show_default=True, help="Whether beta itself is tolerated."
)
@click.option("--position", type=values.whole, metavar="N", help="Which example changes, counting from 0.")
@options.together(options.exact(), options.method, options.class_sizes, options.running, options.output)
def instability(output: Output, **arguments: Any) -> None:
    """The least delta for which a learner is (beta, delta)-stable.

    \b
    exactloo instability coin --learner majority -m 7 --notion cv
    """
    output.show(exactloo.instability(**arguments))


@click.command("tie-mass")
@click.argument("size", metavar="N", type=values.whole, required=False)
@click.option("-n", "--n", "n", type=values.whole, metavar="N", help="The number of steps, in place of N.")
@click.option(
    "-p", "--p", "p", metavar="NUMBER", default="1/2", show_default=True, help="Pr[+1], given a move."
)
@click.option("--disagreement", metavar="NUMBER", default="1", show_default=True, help="Pr[a step moves].")
@click.option(
    "--within", type=values.whole, metavar="N", default="0", show_default=True, help="How near to 0."
)
@options.together(options.exact(), options.budget, options.output)
def tie_mass(output: Output, size: int | None, n: int | None, **arguments: Any) -> None:
    """The probability that a walk of N steps ends at or near 0.

    \b
    exactloo tie-mass 10
    exactloo tie-mass 1e12 --disagreement 1/3 --within 1 --no-exact
    """
    given = [steps for steps in (size, n) if steps is not None]
    if len(given) != 1:
        raise click.UsageError("Give the number of steps once, as in: exactloo tie-mass 10")
    output.show(exactloo.tie_mass(given[0], **arguments))


@click.command(epilog=options.PROBLEM_HELP)
@options.pair
@click.option("--sizes", type=values.wholes, metavar="N,N", required=True, help="The sample sizes.")
@options.together(_notion, options.exact(False), options.method, options.running, options.plotted_output)
def rate(output: Output, **arguments: Any) -> None:
    """Instability at several sizes, beside its limiting law.

    \b
    exactloo rate fair_majority --sizes 10,11,1000,1001,1000000
    """
    output.show(exactloo.rate(**arguments))
