"""The subcommands. Each makes the Python call of its name, and shows the result.

A command's docstring is its `--help`; the escape above its examples keeps click from
rewrapping them. `arguments` holds the options that go to the call unchanged.
"""

import sys
from pathlib import PurePath
from typing import IO, Any

import click

import exactloo
from exactloo.base.errors import ExactlooError, warn
from exactloo.cli import option_types, options
from exactloo.cli.output import Output
from exactloo.cli.reporting import FAILED

# Distributions.

_request_options = options.together(
    options.experiment,
    options.of,
    options.exact(),
    options.method,
    options.class_sizes,
    options.scoring,
)


@click.command(epilog=options.PROBLEM_HELP)
@_request_options
@options.device
@options.running
@options.plotted_output
def distribution(output: Output, **arguments: Any) -> None:
    """The exact distribution of one or more quantities.

    \b
    exactloo distribution coin --learner majority -m 10
    exactloo distribution p.csv --learner histogram -m 20 --of loo,true --format csv
    """
    output.check_unrounded()
    output.show(exactloo.distribution(**arguments))


@click.command(epilog=options.PROBLEM_HELP)
@_request_options
@options.running
@options.output
def moments(output: Output, **arguments: Any) -> None:
    """Means, variances and correlations, even where the distribution is too large.

    \b
    exactloo moments zipf:points=32 --learner histogram -m 60 --of loo,true --no-exact
    """
    output.show(exactloo.moments(**arguments))


@click.command(epilog=options.PROBLEM_HELP)
@_request_options
@click.option(
    "--moments", is_flag=True, help="Cost the moments, and not the distribution."
)
@options.device
@options.running
@options.output
def plan(output: Output, **arguments: Any) -> None:
    """What a distribution or its moments would cost.

    \b
    exactloo plan zipf:points=4 --learner thresholds -m 60
    exactloo plan zipf:points=4 --learner thresholds -m 60 --of kfold_5 --moments
    """
    output.show(exactloo.plan(**arguments))


@click.command("permutation-test")
@options.sample_and_learner
@click.option(
    "--of",
    type=option_types.quantities,
    metavar="NAME",
    multiple=True,
    callback=option_types.joined_quantities,
    help="The quantity. By default loo, or with --cv split_mean.",
)
@click.option(
    "--observed",
    metavar="NUMBER",
    help="The value that you got, which may be rounded. By default, the sample's own.",
)
@click.option(
    "--draws",
    type=option_types.whole,
    metavar="N",
    help="Simulate N permutations, unless the exact test is cheaper.",
)
@options.seed_of_draws
@options.together(
    options.scoring, options.exact(), options.running, options.plotted_output
)
def permutation_test(output: Output, **arguments: Any) -> None:
    """The p-value of a score on a data set, over all permutations of its labels.

    FILE is raw data, with a row for each example, if --label is given. Otherwise it is
    a table of counts.

    \b
    exactloo permutation-test rows.csv --label sick --features fever --learner tree
    exactloo permutation-test rows.csv --label sick --learner tree --cv 5 --draws 1e4
    """
    output.show(exactloo.permutation_test(**arguments))


# Stability.

_notion_option = options.name_option(
    "--notion",
    "cv",
    "cv, overlap, weak-hypothesis, training, hypothesis, error, overestimate, "
    "mean-square or loss.",
)


@click.command(epilog=options.PROBLEM_HELP)
@options.together(options.problem_and_learner, options.size, _notion_option)
@click.option(
    "--beta",
    metavar="NUMBER",
    default="0",
    show_default=True,
    help="The change that is tolerated.",
)
@click.option(
    "--strict/--no-strict",
    default=True,
    show_default=True,
    help="Whether beta itself is tolerated.",
)
@click.option(
    "--position",
    type=option_types.whole,
    metavar="N",
    help="Which example changes, counting from 0.",
)
@options.together(
    options.exact(),
    options.method,
    options.class_sizes,
    options.running,
    options.output,
)
def instability(output: Output, **arguments: Any) -> None:
    """The least delta for which a learner is (beta, delta)-stable.

    \b
    exactloo instability coin --learner majority -m 7 --notion cv
    """
    output.show(exactloo.instability(**arguments))


@click.command("tie-mass")
@click.argument("size", metavar="N", type=option_types.whole, required=False)
@click.option(
    "-n",
    "--n",
    "n",
    type=option_types.whole,
    metavar="N",
    help="The number of steps, in place of N.",
)
@click.option(
    "-p",
    "--p",
    "p",
    metavar="NUMBER",
    default="1/2",
    show_default=True,
    help="Pr[+1], given a move.",
)
@click.option(
    "--disagreement",
    metavar="NUMBER",
    default="1",
    show_default=True,
    help="Pr[a step moves].",
)
@click.option(
    "--within",
    type=option_types.whole,
    metavar="N",
    default="0",
    show_default=True,
    help="How near to 0.",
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
        raise click.UsageError(
            "Give the number of steps once, as in: exactloo tie-mass 10"
        )
    output.show(exactloo.tie_mass(given[0], **arguments))


@click.command(epilog=options.PROBLEM_HELP)
@options.problem_and_learner
@click.option(
    "--sizes",
    type=option_types.wholes,
    metavar="N,N",
    multiple=True,
    callback=option_types.joined,
    required=True,
    help="The sample sizes.",
)
@options.together(
    _notion_option,
    options.exact(False),
    options.method,
    options.running,
    options.plotted_output,
)
def rate(output: Output, **arguments: Any) -> None:
    """Instability at several sizes, beside its limiting law.

    \b
    exactloo rate fair_majority --sizes 10,11,1000,1001,1000000
    """
    output.show(exactloo.rate(**arguments))


# Simulating, and judging a simulation.

_experiment_options = options.together(
    options.experiment, options.of, options.class_sizes, options.scoring
)


@click.command(epilog=options.PROBLEM_HELP)
@_experiment_options
@click.option(
    "--draws",
    type=option_types.whole,
    metavar="N",
    required=True,
    help="How many samples to draw.",
)
@click.option(
    "--seed", type=option_types.whole, metavar="N", help="Makes the draws repeatable."
)
@options.running
@click.option(
    "--format",
    type=click.Choice([*options.FORMATS, "npy"], case_sensitive=False),
    help="By default text, or what the extension of -o says.",
)
@options.destination
@options.plot
def simulate(
    format: str | None, path: str | None, plot: str | None, **arguments: Any
) -> None:
    """Monte Carlo draws of one or more quantities.

    \b
    exactloo simulate coin --learner majority -m 10 --draws 1000 --seed 1
    exactloo simulate coin --learner majority -m 20 --draws 1e6 -o draws.npy
    """
    # These would slow every start.
    from exactloo.api.simulate import request_of
    from exactloo.simulation.statistics import column_names

    if format is None and path is not None and PurePath(path).suffix.lower() == ".npy":
        format = "npy"
    request = request_of(**arguments)
    headings = tuple(column_names(request))
    output = Output.checked(path, format).with_plot(plot, headings)
    if output.format == "npy" and output.path is None:
        raise ExactlooError("the npy format needs a file: add -o draws.npy")
    output.show_draws(exactloo.simulate(**arguments), headings, request)


@click.command(epilog=options.PROBLEM_HELP)
@_experiment_options
@click.argument("draws", required=False)
@click.option(
    "--column",
    type=option_types.headings,
    metavar="NAME",
    multiple=True,
    callback=option_types.joined,
    help="The column of DRAWS to read. For several quantities, one for each, with "
    "commas between them.",
)
@click.option("--mean", metavar="X", help="Judge a reported mean, in place of DRAWS.")
@click.option(
    "-n",
    "n",
    type=option_types.whole,
    metavar="N",
    help="The number of draws behind --mean.",
)
@click.option(
    "--alpha",
    metavar="P",
    default="0.001",
    show_default=True,
    help="The most false alarms.",
)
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

    DRAWS is a .npy file, CSV, .xlsx, plain numbers or what R prints. Without it, or as
    -, they come from standard input. The exit status is 1 if they fail, or are too few
    to.

    \b
    exactloo validate coin draws.csv --learner majority -m 10
    exactloo validate coin --learner majority -m 10 --mean 0.51 -n 1000
    """
    from exactloo.io.draws import read_draws
    from exactloo.model.quantity_names import is_quantity

    if (mean is None) != (n is None) or (mean is not None and draws is not None):
        raise ExactlooError("give either DRAWS, or both --mean and -n")
    if mean is not None and column is not None:
        raise ExactlooError(
            "--column chooses from DRAWS, so it does not go with --mean"
        )
    running = {"workers": arguments["workers"]}
    if _was_typed("budget"):
        running["budget"] = arguments["budget"]
    if mean is not None and n is not None:
        law = exactloo.distribution(**arguments)
        verdict = exactloo.validate_mean(mean, n, law, alpha, **running)
    else:
        source = _draws_source(draws)
        read = read_draws(source, arguments["of"], column, is_quantity=is_quantity)
        law = exactloo.distribution(**arguments)
        verdict = exactloo.validate(read, law, alpha, **running)
    output.show(verdict)
    if not verdict:
        click.get_current_context().exit(FAILED)


def _was_typed(option: str) -> bool:
    """Whether the option's value is from the command line, and not its default."""
    source = click.get_current_context().get_parameter_source(option)
    return source is click.core.ParameterSource.COMMANDLINE


def _draws_source(draws: str | None) -> str | IO[bytes]:
    """The path of the file of draws, or standard input."""
    if draws is not None and draws != "-":
        return draws
    if sys.stdin is None:
        raise ExactlooError(
            "standard input is closed; name a file of draws after PROBLEM, or pipe "
            "them in"
        )
    if draws is None and sys.stdin.isatty():
        raise ExactlooError("name a file of draws after PROBLEM, or pipe them in")
    return sys.stdin.buffer


# The statements of the papers.

_STATEMENT_PARAMETERS = {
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
@options.together(options.problem_and_learner, options.size)
@click.option(
    "--delta",
    metavar="NUMBER",
    default="1/20",
    show_default=True,
    help="The chance of failure.",
)
@click.option(
    "--form",
    type=click.Choice(("corrected", "printed"), case_sensitive=False),
    help="Ours or the paper's. By default the paper's, unless it has a flaw.",
)
@click.option(
    "--hypotheses", metavar="FILE", help="The class, for a learner that states none."
)
@click.option(
    "--sizes",
    type=option_types.wholes,
    metavar="N,N",
    multiple=True,
    callback=option_types.joined,
    help="Where to show an O or Omega claim.",
)
@options.together(
    *(
        click.option(f"--{name}", metavar="NUMBER", help=text)
        for name, text in _STATEMENT_PARAMETERS.items()
    )
)
@options.together(options.running, options.output)
def check(output: Output, hypotheses: str | None, **arguments: Any) -> None:
    """Both sides of one statement of the papers, such as KR-Thm4.2 or RS-Lem3.1.

    The exit status is 1 unless it holds: if it is violated, vacuous or not applicable.

    \b
    exactloo check KR-Thm4.2 coin --learner majority -m 8000 --delta 1/2
    exactloo check KR-Thm5.3 cancelling_jumps -m 4 --form printed
    """
    from exactloo.io.hypotheses import read_hypotheses

    table = None
    if hypotheses is not None:
        problem = arguments["problem"]
        table = read_hypotheses(hypotheses, problem.points, problem.labels)
    found = exactloo.check(hypotheses=table, **arguments)
    _show_checks(output, found, found.verdict != "holds")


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
    _show_checks(output, found, bool(found.unexpected))


def _show_checks(output: Output, found: Any, failed: bool) -> None:
    """Show the result of `check` or `claims`, and exit with `FAILED` if `failed`.

    Exact values run to thousands of digits, so without any option for output this shows
    the short view.
    """
    if output == Output.checked(None, None):
        output.show_text(f"{found!r}\n")
    else:
        output.show(found)
    if failed:
        click.get_current_context().exit(FAILED)


# Tables and saved results.


@click.command()
@click.argument("study")
@options.together(options.exact(), options.method, options.class_sizes, options.scoring)
@click.option(
    "--draws",
    type=option_types.whole,
    metavar="N",
    help="Simulate any cell that is over budget.",
)
@options.seed_of_draws
@options.together(options.running, options.plotted_output)
@click.option(
    "--x",
    metavar="NAME",
    help="What --plot has on its horizontal axis: m, or a parameter such as p.",
)
def table(study: str, output: Output, x: str | None, **arguments: Any) -> None:
    """A table of exact results for several problems, learners and sizes.

    STUDY is a TOML file with the lists `problems`, `learners`, `sizes` and `columns`,
    and options here override any that it has. The budget is for each row. STUDY may
    also be a saved table, which is then shown without being recomputed.

    \b
    exactloo table study.toml -o table.json
    exactloo table table.json -o table.tex --digits 3 --headers "mean(loo)=Mean"
    exactloo table table.json --plot table.pdf --x p
    """
    from exactloo.studies.study_file import study_table
    from exactloo.studies.table import OVER_BUDGET

    output.check_unrounded()
    if x is not None and output.plot is None:
        raise ExactlooError(
            "--x is the horizontal axis of a plot, so it needs --plot FILE"
        )
    given = {name: value for name, value in arguments.items() if _was_typed(name)}
    suffix = PurePath(study).suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx"):
        raise ExactlooError(
            f"{study} is no study file. STUDY is a TOML file that names the data, "
            "such as:\n"
            '  problems = [{file = "data.csv", label = "y", sample = true}]\n'
            '  learners = ["majority", "tree"]\n'
            '  columns = ["mean(loo)"]'
        )
    if suffix == ".json":
        result = _saved_table(study, set(given))
    else:
        result = study_table(study, **given)
    output.show(result, x=x or "m")
    if all(value is None for row in result._rows for value in row.values):
        raise ExactlooError(f"no cell could be filled: {result._rows[0].note}")
    marked = sum(row.note.startswith(OVER_BUDGET) for row in result._rows)
    if marked:
        warn(
            f"{marked} of {len(result._rows)} rows lack cells that are over budget; "
            "see the column 'note'"
        )


def _saved_table(path: str, typed: set[str]) -> "exactloo.Table":
    """The table in this file, unless one of the `typed` options would change it."""
    unused = typed & {"exact", "method", "class_sizes", "scoring", "draws", "seed"}
    if unused:
        flag = min(unused).replace("_", "-")
        raise ExactlooError(
            f"{path} is a saved table, so --{flag} cannot change it; run its study"
        )
    loaded = exactloo.load(path)
    if not isinstance(loaded, exactloo.Table):
        raise ExactlooError(f"{path} holds another kind of result, not a table")
    return loaded


@click.command()
@click.argument("file")
@click.option(
    "--thorough",
    is_flag=True,
    help="Use another method however slow, if the budget allows.",
)
@options.together(options.running, options.output)
def verify(file: str, output: Output, **arguments: Any) -> None:
    """Recompute a saved table or distribution, and report any difference.

    Another method does the work wherever one applies and is not much slower. The exit
    status is 1 if anything differs. A table's CSV file needs the saved table of the
    same name beside it.

    \b
    exactloo verify table.json
    exactloo verify table.csv
    """
    found = exactloo.verify(file, **arguments)
    output.show(found)
    if not found:
        click.get_current_context().exit(FAILED)
