import pytest
from click.testing import CliRunner

from exactloo.cli import main


@pytest.fixture
def run():
    """Runs a command line in this process. An exception that would be a traceback fails the test."""

    def invoke(line, *more, **options):
        return CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False, **options)

    return invoke
