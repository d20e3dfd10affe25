"""What a user waits for and what it takes in memory: whole commands, each in a fresh process."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

COIN = Path(__file__).parents[1] / "configs" / "coin.toml"
WEIBULL = """
replications = {}
data = {{ family = "weibull", n = 10, shape = 1.5, scale = 1 }}
methods.mle = {{ interval = "wald" }}
"""
DATA = "import numpy as np; x = np.random.default_rng(0).weibull(1.5, ({}, 50))"
ESTIMAX = f"{DATA}; import estimax as ex; ex.fit_mle(ex.Weibull, x)"
SCIPY = f"{DATA}; from scipy import stats; [stats.weibull_min.fit(row, floc=0) for row in x]"
WRITE = "from benchmarks.workloads.files import write_file; write_file({!r}, {}, False)"


def python(*arguments):
    """The seconds and peak megabytes of a process."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, code, usage = os.wait4(process.pid, 0)
    if code:
        raise subprocess.CalledProcessError(code, command)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def estimax(label, *arguments):
    seconds, megabytes = python("-m", "estimax", *arguments)
    print(f"| {label} | {seconds:.1f} s | {megabytes:,.0f} MB |", flush=True)


def start_up(folder):
    cold = python("-c", ESTIMAX.format(1000))[0]
    none, some = (python("-c", SCIPY.format(count))[0] for count in (0, 1000))
    print(f"A first Weibull fit takes {cold:.1f} s, import included. It beats the SciPy loop from")
    print(f"{1000 * (cold - none) / (some - none):,.0f} datasets of 50.\n")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "kernels")
    estimax("`--help`", "--help")
    estimax("the coin study, first run", "run", COIN, "--out", folder / "first")
    estimax("the same in a new folder", "run", COIN, "--out", folder / "second")
    estimax("the same with `--no-report`", "run", COIN, "--out", folder / "third", "--no-report")


def long_studies(folder, most_digits):
    config = folder / "weibull.toml"
    for digits in (1, 6, 8, 9):
        if digits <= most_digits:
            config.write_text(WEIBULL.format(10**digits))
            arguments = "run", config, "--out", folder / str(digits), "--no-report"
            estimax(f"a Weibull study of 1e{digits}" + ", compiling" * (digits == 1), *arguments)


def large_files(folder):
    table, options = folder / "genes.parquet", ["--family", "gamma", "--value", "x", "--by", "gene"]
    for groups in (1000, 100_000, 1_000_000):
        python("-c", WRITE.format(str(table), groups))
        label = f"gamma fits of {100 * groups:,} rows" + ", compiling" * (groups == 1000)
        estimax(label, "fit", table, *options, "--out", folder / "fits.parquet")


def scheduling(folder):
    """Units with next to no work show the overhead. The scheduler is in this process."""
    import tomllib

    from distributed import Client, LocalCluster

    import estimax as ex
    from estimax.study import units

    def run(name, replications):
        wall, own = time.perf_counter(), time.process_time()
        study = tomllib.loads(WEIBULL.format(replications))
        ex.run_study(study, folder / name, client=client, report=False)
        count = len(list((folder / name / "units").iterdir()))
        return (time.perf_counter() - wall) / count, (time.process_time() - own) / count

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as pool, Client(pool) as client:
        run("compiling", 10_000)
        with mock.patch.object(units, "_FEWEST_UNITS", 1):
            usual = run("usual", 2**25)[0]
        with mock.patch.multiple(units, _LEAST_COST=1e4, _MOST_COST=1e4):
            overhead, central = run("tiny", 2**16)
    print(f"\nA full unit takes {usual:.2f} s on a Dask worker, and an empty one", end=" ")
    print(f"{overhead * 1e3:.1f} ms ({overhead / usual:.1%}).")
    print(
        f"The scheduler and client spend {central * 1e3:.1f} ms on each, so they can feed", end=" "
    )
    print(f"{usual / central:,.0f} worker threads.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--digits", type=int, default=9, help="the longest study has 10 ** this")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="estimax-benchmark-") as name:
        start_up(folder := Path(name))
        long_studies(folder, options.digits)
        large_files(folder)
        scheduling(folder)


if __name__ == "__main__":
    main()
