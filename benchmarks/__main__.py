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
from pathlib import Path

from benchmarks import workloads
from benchmarks.harness import measure

KINDS = {"tuned": "hand-tuned", "array": "whole-array", "loop": "loop", "lbfgs": "vmap L-BFGS"}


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


def fastest(result, kind=None):
    peers = [peer for peer in result["peers"] if kind in (None, peer["kind"])]
    return min(peers, key=lambda peer: peer["ratio"], default=None)


def table_row(name, result):
    def cell(peer):
        digits = 1 if peer and peer["ratio"] < 20 else 0
        return f"{peer['ratio']:,.{digits}f}× {peer['name']}" if peer else ""

    cells = [name, result["size"], f"{result['seconds'] * 1e3:,.1f}", f"{result['compile']:.1f}"]
    return f"| {' | '.join(cells + [cell(fastest(result, kind)) for kind in KINDS])} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="MODULE or MODULE.NAME")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the batch sizes")
    parser.add_argument("--seconds", type=float, default=2.0, help="of timing for each workload")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()

    versions = ", ".join(
        f"{p} {importlib.metadata.version(p)}" for p in ("jax", "numpy", "scipy", "numba")
    )
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n")
    print(f"| workload | size | ms | compile s | {' | '.join(KINDS.values())} |")
    print("|" + " --- |" * (4 + len(KINDS)))
    results = {}
    for name, build in find_workloads(options.patterns):
        results[name] = measure(build(options.scale), options.seconds)
        print(table_row(name, results[name]), flush=True)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))
    print()
    for kind, label in {None: "fastest peer", **KINDS}.items():
        ratios = [peer["ratio"] for result in results.values() if (peer := fastest(result, kind))]
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"{label}: geometric mean {mean:,.1f}×, least {min(ratios):,.1f}×")


if __name__ == "__main__":
    main()
