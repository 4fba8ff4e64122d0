"""The table and verify commands."""

from pathlib import PurePath
from typing import Any

import click

import exactloo
from exactloo.base.errors import ExactlooError, warn
from exactloo.cli import options
from exactloo.cli.printing import Output
from exactloo.cli.program import FAILED


@click.command()
@click.argument("study")
@options.together(options.exact(), options.method, options.running, options.plotted_output)
def table(study: str, output: Output, **arguments: Any) -> None:
    """A table of exact results for several problems, learners and sizes.

    STUDY is a TOML file with the lists `problems`, `learners`, `sizes` and `columns`, and options here
    override any that it has. The budget is for each row. STUDY may also be a saved table, which is then
    shown without being recomputed.

    \b
    exactloo table study.toml -o table.json
    exactloo table table.json -o table.tex --numbers decimals --plot table.pdf
    """
    from exactloo.studies.study import study_table
    from exactloo.studies.table import OVER_BUDGET

    output.check_saved()
    source = click.get_current_context().get_parameter_source
    given = {
        name: value
        for name, value in arguments.items()
        if source(name) is click.core.ParameterSource.COMMANDLINE
    }
    if PurePath(study).suffix.lower() != ".json":
        result = study_table(study, **given)
    elif unused := given.keys() & {"exact", "method"}:
        raise ExactlooError(f"{study} is a saved table, so --{min(unused)} cannot change it; run its study")
    elif isinstance(loaded := exactloo.load(study), exactloo.Table):
        result = loaded
    else:
        raise ExactlooError(f"{study} holds a distribution, not a table")
    output.show(result)
    if marked := sum(row.note.startswith(OVER_BUDGET) for row in result._rows):
        warn(f"{marked} of {len(result._rows)} rows lack cells that are over budget; see the column 'note'")


@click.command()
@click.argument("file")
@click.option("--thorough", is_flag=True, help="Use another method however slow, if the budget allows.")
@options.together(options.running, options.output)
def verify(file: str, output: Output, **arguments: Any) -> None:
    """Recompute a saved table or distribution, and report any difference.

    Another method does the work wherever one applies and is not much slower. The exit status is 1 if
    anything differs.

    \b
    exactloo verify table.json
    """
    found = exactloo.verify(file, **arguments)
    output.show(found)
    if not found:
        click.get_current_context().exit(FAILED)
