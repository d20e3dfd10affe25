import os
import subprocess
import sys

import pytest

HELP = """
import sys
from estimax.cli.app import app
app(["--help"], standalone_mode=False)
print(sorted({"jax", "pandas", "matplotlib", "pyarrow"} & set(sys.modules)))
"""

CACHE = """
from estimax.cli.cache import use_compilation_cache
use_compilation_cache()
import jax
print(jax.jit(lambda x: x + 1)(1))
"""


def python(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if "JAX_" not in name}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    assert python(HELP).stdout.endswith("[]\n")


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is placed by XDG_CACHE_HOME")
@pytest.mark.exhaustive
def test_kernels_are_cached_and_a_cache_that_cannot_be_made_stops_nothing(tmp_path):
    (tmp_path / "file").touch()
    for home in (tmp_path, tmp_path / "file"):
        finished = python(CACHE, XDG_CACHE_HOME=str(home))
        assert (finished.returncode, finished.stdout) == (0, "2\n")
    assert list((tmp_path / "estimax" / "kernels").iterdir())


def test_a_mistake_is_one_message_on_standard_error(estimax):
    result = estimax("summarize", "absent\x1b.csv", "--truth", 1)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == "Error: absent\\x1b.csv: No such file or directory\n"


def test_fit_says_which_device_it_used_and_refuses_a_missing_one(estimax):
    command = ["fit", "-", "--family", "exponential", "--interval", "wald", "--device"]
    assert "Ran on cpu." in estimax(*command, "cpu", input="value\n1\n3\n").stderr
    refused = estimax(*command, "gpu:99", input="value\n1\n3\n")
    assert refused.exit_code != 0
    assert "'gpu:99' is not available" in refused.stderr
