"""The `exactloo` command. Each subcommand makes one Python call, and prints the result.

For `exactloo distribution coin --learner majority -m 10`:

1. `main` is a click group. Its class, `reporting.ReportingGroup`, runs the subcommand,
   and turns an error, a warning or Ctrl-C into a line on standard error and an exit
   status.
2. click parses the options that `commands.distribution` takes from `options`. The
   functions in `option_types` convert their text, such as "1e3" to 1000.
3. Two decorators in `options` then make objects. `experiment` turns "coin" and
   "majority" into a `Problem` and a `Learner`, through `studies.names` (or
   `learner_file`, for FILE.py:NAME). `plotted_output` turns --format, --numbers, -o and
   --plot into an `output.Output`.
4. Every other option has the name of a Python argument, so the command calls
   `exactloo.distribution(problem=..., learner=..., m=10, ...)`.
5. `Output.show` hands the resulting `Distribution` to `results.output.render`, which
   asks the result for its `Sheet` of facts and rows, and writes the sheet in the chosen
   format. `Output` prints the text.

So that `--help` stays quick, whatever needs NumPy is imported only inside functions.
`learner_file` is the exception, and is itself imported only when a command runs.
"""

import gc

import click

from exactloo import __version__
from exactloo.cli import commands, polynomials
from exactloo.cli.reporting import ReportingGroup


@click.group(
    cls=ReportingGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="exactloo", message="%(prog)s %(version)s")
def main() -> None:
    """Exact distributions of the leave-one-out error on small finite domains.

    \b
    Try: exactloo distribution coin --learner majority -m 10

    Exit status: 0 done, 1 a check or validation failed, 2 bad input or over budget, 130
    interrupted.
    """
    # Importing makes objects that stay, and frequent collections walk them in vain.
    gc.set_threshold(50_000)


main.add_command(commands.distribution)
main.add_command(commands.moments)
main.add_command(commands.plan)
main.add_command(commands.permutation_test)
main.add_command(commands.instability)
main.add_command(commands.tie_mass)
main.add_command(commands.rate)
main.add_command(commands.simulate)
main.add_command(commands.validate)
main.add_command(commands.check)
main.add_command(commands.claims)
main.add_command(polynomials.worst_case)
main.add_command(polynomials.curve)
main.add_command(commands.table)
main.add_command(commands.verify)

# In the list of commands, click cuts off a long summary unless it is a `short_help`.
for _command in main.commands.values():
    _command.short_help = _command.get_short_help_str(limit=200)
