"""Times estimax beside its peers, and prints a Markdown table of the ratios."""

import argparse
import fnmatch
import importlib
import importlib.metadata
import json
import os
import pkgutil
import platform
import statistics
import warnings
from pathlib import Path

from benchmarks import workloads
from benchmarks.chart import draw_chart
from benchmarks.harness import measure

SUMMARIES = {
    "fastest peer": ("tuned", "array"),
    "whole-array": ("array",),
    "loop": ("loop",),
    "vmap of L-BFGS": ("lbfgs",),
}


def find_workloads(patterns):
    """A pattern is MODULE or MODULE.NAME, with shell wildcards."""
    for module in pkgutil.iter_modules(workloads.__path__):
        wanted = [
            p.partition(".")[2] or "*"
            for p in patterns
            if fnmatch.fnmatch(module.name, p.partition(".")[0])
        ]
        if wanted:
            builders = importlib.import_module(f"{workloads.__name__}.{module.name}").WORKLOADS
            for name, build in builders.items():
                if any(fnmatch.fnmatch(name, pattern) for pattern in wanted):
                    yield f"{module.name}.{name}", build


def least_ratio(result, *kinds):
    """The fastest peer of these kinds, or None."""
    peers = [peer for peer in result["peers"] if peer["kind"] in kinds]
    return min(peers, key=lambda peer: peer["ratio"], default=None)


def table_row(name, result):
    def cell(*kinds):
        peers = filter(None, (least_ratio(result, kind) for kind in kinds))
        return ", ".join(f"{times(peer['ratio'])} {peer['name']}" for peer in peers)

    own = [
        f"{result['seconds'] * 1e3:,.1f}",
        f"{result['compile']:.1f}",
        f"{result['memory'] / 1e6:,.0f}",
    ]
    ratios = [cell("tuned"), cell("array"), cell("loop", "lbfgs", "library", "own")]
    return f"| {' | '.join([name, result['size'], *own, *ratios])} |"


def times(ratio):
    return f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 1 else 2}f}×"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="MODULE or MODULE.NAME")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the batch sizes")
    parser.add_argument("--seconds", type=float, default=1.0, help="of timing for each workload")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this image file")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", r"\d+ of \d+ datasets failed")

    packages = ("jax", "numpy", "scipy", "numba")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n")
    print("| workload | size | ms | compile s | peak MB | hand-tuned | whole-array | others |")
    print("|" + " --- |" * 8)
    results = {}
    for name, build in find_workloads(options.patterns):
        results[name] = measure(build(options.scale), options.seconds)
        print(table_row(name, results[name]), flush=True)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))
    print()
    for label, kinds in SUMMARIES.items():
        peers = filter(None, (least_ratio(result, *kinds) for result in results.values()))
        if ratios := [peer["ratio"] for peer in peers]:
            mean = statistics.geometric_mean(ratios)
            print(f"{label}: geometric mean {times(mean)}, least {times(min(ratios))}")
    if options.chart:
        draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
