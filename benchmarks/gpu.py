"""Checks that a GPU agrees with the CPU, then times it with the data already on the device.

The peer is hand-written PyTorch or CuPy, whichever is installed. The figures go to a Markdown file.
"""

import argparse
import importlib
import importlib.util
import math
import os
import subprocess
import sys
import timeit
from pathlib import Path

# JAX would otherwise claim the memory that the peer needs.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np

import estimax as ex
from estimax.batch.devices import choose_devices, describe_devices

AGREEMENT = Path(__file__).parents[1] / "tests" / "batch" / "test_agreement.py"


def normal(xp, x):
    mean = x.mean(1)
    return mean, xp.sqrt(((x - mean[:, None]) ** 2).mean(1))


def weibull(xp, x):
    """Newton steps on the shape, with the scale profiled out."""
    y = xp.log(x)
    centre = y.mean(1)
    y -= centre[:, None]
    squares = y * y
    shape = math.pi / xp.sqrt(6 * squares.mean(1))
    while True:
        powers = xp.exp(shape[:, None] * y)
        total = powers.sum(1)
        first, second = (powers * y).sum(1) / total, (powers * squares).sum(1) / total
        step = (first - 1 / shape) / (second - first**2 + 1 / shape**2)
        if abs(step / shape).max() < 3e-9:
            return shape, xp.exp(centre + xp.log(total / x.shape[1]) / shape)
        shape = shape - step


# The source of the data, the number of datasets and of observations, and the peer.
CASES = [(ex.Normal(3, 2), 4_000_000, 100, normal), (ex.Weibull(1.5, 2), 4_000_000, 50, weibull)]


def peer_library(device):
    """NumPy stands in on a CPU, which checks the benchmark itself."""
    for name in ["numpy"] if device.platform == "cpu" else ["torch", "cupy"]:
        if importlib.util.find_spec(name):
            return importlib.import_module(name)
    raise SystemExit("The GPU benchmark needs a peer: install PyTorch or CuPy.")


def best_time(run):
    return min(timeit.repeat(run, number=1, repeat=5))


def table_row(source, datasets, n, peer, device):
    xp, family = peer_library(device), type(source)
    with jax.enable_x64():
        x = jax.device_put(source.sample(0, (datasets, n)), device)
        copy = jax.jit(lambda x: x + 1)
        bandwidth = 2 * x.nbytes / best_time(lambda: copy(x).block_until_ready())
        shared = xp.from_dlpack(x)

    def ours():
        fit = ex.fit_mle(family, x, device=device, keep_on_device=True)
        return jax.block_until_ready(list(fit.params.values()))

    def theirs():
        """Reading a few results waits for them all."""
        return [column[:1000].tolist() for column in peer(xp, shared)]

    first_call = timeit.timeit(ours, number=1)
    np.testing.assert_allclose([np.asarray(column)[:1000] for column in ours()], theirs(), 1e-8)
    seconds = best_time(ours)
    cells = [
        f"{family.__name__}, {datasets:,} × {n}",
        f"{datasets / seconds / 1e6:,.1f}",
        f"{x.nbytes / seconds / bandwidth:.0%} of {bandwidth / 1e9:,.0f} GB/s",
        f"{best_time(theirs) / seconds:.1f}× {xp.__name__}",
        f"{first_call - seconds:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="gpu:0")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the batch sizes")
    parser.add_argument("--out", type=Path, default=Path("gpu-figures.md"))
    parser.add_argument("--skip-tests", action="store_true")
    options = parser.parse_args()
    try:
        device = choose_devices(options.device)[0]
    except ValueError as error:
        parser.error(str(error))
    if not options.skip_tests:
        subprocess.run([sys.executable, "-m", "pytest", "-m", "", AGREEMENT], check=True)
    lines = [
        f"{describe_devices([device])}, jax {jax.__version__}, float64\n",
        "| workload | million fits a second | share of copy bandwidth | peer | compile s |",
        "|" + " --- |" * 5,
    ]
    for source, datasets, n, peer in CASES:
        lines.append(table_row(source, int(datasets * options.scale), n, peer, device))
    options.out.write_text(figures := "\n".join(lines) + "\n", "utf-8")
    print(figures)


if __name__ == "__main__":
    main()
