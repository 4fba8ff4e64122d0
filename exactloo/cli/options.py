"""The options that several commands share, as decorators.

Most reach the command under the name of the Python call's argument.
`problem_and_learner`, `output` and `plotted_output` also wrap the command, and replace
their options' text with objects before it runs.
"""

import math
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias

import click

from exactloo.base.errors import ExactlooError, require
from exactloo.base.output_files import reserved
from exactloo.cli import option_types, reading
from exactloo.cli.output import Output

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]

# Spelt out, since the library's own lists load NumPy. A test keeps them in step.
FORMATS = ("text", "csv", "json", "markdown", "latex")
NUMBERS = ("fractions", "decimals", "both")
LEARNER_HELP = (
    "majority, histogram, thresholds, stumps, intervals, erm:hypotheses=FILE, "
    "neighbors:k=3, tree:max_depth=2, naive_bayes:alpha=1, "
    "gibbs:hypotheses=FILE,base=1/2, "
    "least_squares:features=0,1,2 or select:learners=majority+histogram,by=loo. "
    "Parameters follow a colon, as in histogram:ties=random. FILE.py:NAME runs that "
    "file for your own rule. For several learners, repeat the option with names: "
    "--learner a=majority --learner b=histogram."
)
PROBLEM_HELP = (
    "PROBLEM is a CSV, .xlsx, TOML or JSON file, or a name: coin, coin:p=2/5, "
    "zipf:points=8,alpha=1, zipf:points=8,bayes_error=0.2. These bring their own "
    "learner: fair_majority, two_minimizers:disagreement=1/2, tied_minimizers:n=3, "
    "switches:d=1,r=2, anchored_switches, cancelling_jumps:m=2, cancelling_erm, "
    "rotations:n=4, gibbs_coin, random_signs."
)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator. The help lists them in this order."""

    def decorated(command: Command) -> Command:
        for decorate in reversed(decorators):
            command = decorate(command)
        return command

    return decorated


def name_option(flag: str, default: str, help: str) -> Decorator:
    """An option that takes a name in any letter case. The call checks the name."""
    return click.option(
        flag,
        type=str.lower,
        metavar="NAME",
        default=default,
        show_default=True,
        help=help,
    )


learner_and_columns = together(
    click.option("--learner", metavar="NAME", multiple=True, help=LEARNER_HELP),
    *reading.OPTIONS,
)


_folds_and_groups = together(
    click.option(
        "--cv",
        type=option_types.cv,
        metavar="N|COLUMN",
        help="Defines the estimator split: N stratified folds of the rows in their "
        "order, or the column that has each row's fold.",
    ),
    reading.GROUPS,
)


def _with_objects(command: Command) -> Command:
    """Make `problem` and `learner` of their text and of the options that read a file.

    `studies.names` makes the objects from their names, or reads their files.
    """

    @wraps(command)
    def with_objects(
        problem: str,
        learner: tuple[str, ...],
        sample: bool = False,
        permuted: bool = False,
        cv: int | str | None = None,
        groups: str | None = None,
        **others: Any,
    ) -> Any:
        from exactloo.studies.names import pair_named, sample_named

        arguments = reading.taken_from(others)
        if isinstance(cv, str):
            arguments["folds"] = cv
        elif cv is not None:
            others["cv"] = cv
        if groups is not None:
            arguments["groups"] = groups
        if others.get("of") == ():
            others["of"] = "loo" if cv is None else "split_mean"
        if sample or permuted:
            given, made = sample_named(problem, learners_in(learner), arguments)
            if isinstance(cv, str):
                others["cv"] = given.folds
            source = given.permuted() if permuted else given
            return command(problem=source, learner=made, **others)
        if groups is not None or isinstance(cv, str):
            raise click.UsageError(
                "A column of groups or of folds belongs to a given data set, so add "
                "--sample. A problem takes a number of folds, as in --cv 5."
            )
        if "m" in others and others["m"] is None:
            raise click.UsageError(
                "Missing option '-m'. For a file that is the sample itself, add "
                "--sample."
            )
        named, made = pair_named(problem, learners_in(learner), reading=arguments)
        return command(problem=named, learner=made, **others)

    return with_objects


problem_and_learner = together(
    click.argument("problem"), learner_and_columns, _with_objects
)

experiment = together(
    click.argument("problem"),
    learner_and_columns,
    _folds_and_groups,
    click.option(
        "--sample",
        is_flag=True,
        help="Take the file as a given data set, over all its shuffles.",
    ),
    click.option(
        "--permuted",
        is_flag=True,
        help="The same, with its labels dealt to its rows at random.",
    ),
    click.option(
        "-m",
        "m",
        type=option_types.whole,
        metavar="N",
        help="The sample size, unless --sample.",
    ),
    _with_objects,
)
"""A problem and its size, or a given sample, and the learner."""


def sample_and_learner(command: Command) -> Command:
    """FILE, which is always a given sample, and the learner, as objects."""

    @click.argument("problem", metavar="FILE")
    @learner_and_columns
    @_folds_and_groups
    @click.option(
        "--sample",
        is_flag=True,
        flag_value=True,
        default=True,
        help="FILE is always a given data set.",
    )
    @_with_objects
    @wraps(command)
    def with_sample(problem: Any, **others: Any) -> Any:
        return command(sample=problem, **others)

    return with_sample


def learners_in(texts: tuple[str, ...]) -> Any:
    """The values of --learner as one learner, or as a mapping if they have names.

    Built-in learners stay as text.
    """
    from exactloo.cli.learner_file import learner_from_file

    if not texts:
        return None
    matches = list(map(_name_and_learner, texts))
    if not any(matches) and len(set(texts)) == 1:
        return learner_from_file(texts[0]) or texts[0]
    named = {match[1]: match[2] for match in matches if match}
    if len(named) < len(texts):
        raise ExactlooError(
            "give each --learner a name of its own, as in --learner a=majority "
            "--learner b=histogram"
        )
    return {name: learner_from_file(text) or text for name, text in named.items()}


def _name_and_learner(text: str) -> re.Match[str] | None:
    """A path such as k=3/rules.py has no name, if that file exists."""
    if Path(text.rpartition(":")[0]).is_file():
        return None
    return re.fullmatch(r"\s*(\w+)\s*=(.*)", text)


def _reserve(
    context: click.Context, option: click.Parameter, path: str | None
) -> str | None:
    """The callback of an option that names an output file, which no input may be."""
    if path is not None and path != "-":
        # On the root context, since click never closes a command's own if a later
        # option is bad.
        context.find_root().with_resource(reserved(path, option.opts[0]))
    return path


destination = click.option(
    "-o",
    "--output",
    "path",
    metavar="FILE",
    callback=_reserve,
    help="Write here, not to standard output.",
)


def output(command: Command) -> Command:
    """The options of the output, which are checked and become one `Output`."""

    @click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="By default text, or what the extension of -o says.",
    )
    @click.option(
        "--numbers",
        type=click.Choice(NUMBERS, case_sensitive=False),
        help="How to write numbers.",
    )
    @click.option(
        "--digits",
        type=option_types.whole,
        metavar="N",
        help="Write decimals of N significant digits.",
    )
    @click.option(
        "--headers",
        metavar="COLUMN=TEXT",
        multiple=True,
        callback=_headers,
        help="Show TEXT above this column, or with no TEXT leave the column out. "
        "Repeat it for each column.",
    )
    @destination
    @wraps(command)
    def with_output(format: str | None, path: str | None, **others: Any) -> Any:
        choices = {name: others.pop(name) for name in ("numbers", "digits", "headers")}
        return command(output=Output.checked(path, format, **choices), **others)

    return with_output


def _headers(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str | None]:
    parts = [text.partition("=") for text in texts]
    if not all(equals for _, equals, _ in parts):
        raise click.BadParameter("write each as COLUMN=TEXT, as in 'mean(loo)=Mean'")
    return {column.strip(): header.strip() or None for column, _, header in parts}


plot = click.option(
    "--plot",
    metavar="FILE",
    callback=_reserve,
    help="Also draw the result, in a .png, .svg or .pdf file.",
)


def plotted_output(command: Command) -> Command:
    """The options of `output`, and --plot, for which `Output.show` saves a plot."""

    @output
    @plot
    @wraps(command)
    def with_plot_option(output: Output, plot: str | None, **others: Any) -> Any:
        return command(output=output.with_plot(plot, others.get("of", ())), **others)

    return with_plot_option


def exact(default: bool = True) -> Decorator:
    """--exact and --no-exact."""
    return click.option(
        "--exact/--no-exact",
        default=default,
        show_default=True,
        help="Fractions, or floats.",
    )


size = click.option(
    "-m",
    "m",
    type=option_types.whole,
    metavar="N",
    required=True,
    help="The sample size.",
)
of = click.option(
    "--of",
    type=option_types.quantities,
    metavar="NAMES",
    multiple=True,
    callback=option_types.joined_quantities,
    help="Quantities, with commas between them: loo, train, true, deviation, "
    "kfold_5, ... By default loo, or with --cv split_mean.",
)
method = name_option(
    "--method",
    "auto",
    "sequences, counts, margins, chain, cells, walk, or for moments lattice; auto "
    "takes the cheapest.",
)
device = name_option(
    "--device", "cpu", "cpu, or cuda for the counts method on an NVIDIA GPU."
)
class_sizes = click.option(
    "--class-sizes",
    type=option_types.class_sizes,
    metavar="N,N",
    help="Fix how many examples have each label; 'proportional' rounds the problem's "
    "own shares.",
)
scoring = click.option(
    "--scoring",
    type=option_types.scoring,
    metavar="NAME",
    default="error",
    show_default=True,
    help="error, accuracy, balanced_accuracy; recall, precision or f1, with the "
    "positive label as in f1:case; or a table of losses such as '0 1,5 0'.",
)
seed_of_draws = click.option(
    "--seed", type=option_types.whole, metavar="N", help="Makes those draws repeatable."
)
workers = click.option(
    "--workers",
    type=option_types.whole,
    metavar="N",
    help="Threads. By default, one a core.",
)
scheduler = click.option(
    "--scheduler",
    "executor",
    metavar="ADDRESS",
    callback=lambda context, option, address: _dask_client(context, address),
    help="Run on the Dask cluster whose scheduler is here, as in tcp://127.0.0.1:8786.",
)
checkpoint = click.option(
    "--checkpoint",
    metavar="FILE",
    help="Keep the work done here, so that the same command resumes.",
)
budget = click.option(
    "--budget",
    type=option_types.seconds,
    metavar="SECONDS",
    default="600",
    show_default=True,
    callback=lambda context, option, seconds: None if seconds == math.inf else seconds,
    help="Refuse a job that would take one core longer than this; 'none' lifts the "
    "limit.",
)
progress = click.option(
    "--progress/--no-progress",
    default=None,
    help="A bar on standard error. By default, on a terminal only.",
)

running = together(workers, scheduler, checkpoint, budget, progress)
"""The options that say how to run a job, and not what to compute."""


def _dask_client(context: click.Context, address: str | None) -> Any:
    """A client of any Dask scheduler at this address, closed when the command ends."""
    if address is None:
        return None
    if not address.strip():  # Dask would start a cluster of its own.
        raise ExactlooError(
            "--scheduler needs an address, such as tcp://127.0.0.1:8786"
        )
    distributed = require("distributed", "--scheduler", "dask")
    try:
        client = context.find_root().with_resource(
            distributed.Client(address, set_as_default=False)
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise ExactlooError(
            f"cannot reach a Dask scheduler at {address}: {error}"
        ) from error
    if not client.nthreads():
        click.echo(
            f"The scheduler at {address} has no workers yet. The job will wait for "
            "one.",
            err=True,
        )
    return client
