import pytest
from typer.testing import CliRunner

from estimax.cli.app import app


@pytest.fixture
def estimax(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder, leaving JAX's settings alone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "1")

    def run(*arguments, input=None):
        return CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)

    return run
