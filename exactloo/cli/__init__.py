"""The commands: parse, call, print.

Modules here import the rest of the package only inside functions, so that `--help` stays quick.
"""

import click

from exactloo import __version__
from exactloo.cli import distributions, simulations, stability, statements, tables
from exactloo.cli.program import Program


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="exactloo", message="%(prog)s %(version)s")
def main() -> None:
    """Exact distributions of the leave-one-out error on small finite domains.

    \b
    Try: exactloo distribution coin --learner majority -m 10

    Exit status: 0 done, 1 a check or validation failed, 2 bad input or over budget, 130 interrupted.
    """


main.add_command(distributions.distribution)
main.add_command(distributions.moments)
main.add_command(distributions.plan)
main.add_command(stability.instability)
main.add_command(stability.tie_mass)
main.add_command(stability.rate)
main.add_command(simulations.simulate)
main.add_command(simulations.validate)
main.add_command(statements.check)
main.add_command(statements.claims)
main.add_command(tables.table)
main.add_command(tables.verify)
