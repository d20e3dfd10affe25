"""The shape of the package."""

import ast
import subprocess
import sys
from pathlib import Path

import estimax

LAYERS = [
    "names",
    "numerics",
    "labels",
    "distributions",
    "models",
    "inference",
    "intervals",
    "pure",
    "tables",
    "batch",
    "study",
    "report",
    "plots",
    "cli",
    "__main__",
]
SOURCE = Path(estimax.__file__).parent


def test_imports_point_only_to_earlier_layers():
    for path in SOURCE.rglob("*.py"):
        layer = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("estimax."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), (
                    path,
                    node.module,
                )


def test_every_public_name_resolves():
    assert all(getattr(estimax, name) is not None for name in estimax.__all__)


def test_a_fit_changes_no_jax_setting_and_loads_no_heavy_library():
    script = """
import sys, jax
before = dict(jax.config.values)
import estimax as ex
ex.fit_mle(ex.Normal, [1.0, 2.0])
assert all(jax.config.values[name] == value for name, value in before.items())
assert not {"pandas", "matplotlib", "jinja2"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
