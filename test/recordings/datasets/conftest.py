import pytest
from typer.testing import CliRunner

from ood_monitor.cli.main import app


@pytest.fixture(scope="session")
def command():
    """Runs the command line, and gives its output as words."""

    def command(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.replace("│", "").split())

    return command
