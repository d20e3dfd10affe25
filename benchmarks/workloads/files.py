"""Gamma fits by group from a Parquet file, beside pandas and Polars `group_by` pipelines.

Every side reads the file, and gives each group's shape and rate with their standard errors and
Wald limits, sorted by label. estimax does it as `estimax fit` does, short of writing the table.
"""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import parquet
from scipy import special, stats

from benchmarks.harness import Peer, Workload
from estimax.cli import fitting
from estimax.cli.fit_data import Roles
from estimax.tables.columns import Request

Z = stats.norm.ppf(0.975)
ROWS_PER_GROUP = 100


def write_file(path, groups, text):
    """Rows in random order, as a log or a joined table has them."""
    rng = np.random.default_rng(0)
    shapes = rng.uniform(0.5, 5, groups)
    labels = pa.array([f"gene{i:07d}" for i in range(groups)] if text else np.arange(groups))
    schema = pa.schema({"gene": labels.type, "x": pa.float64()})
    with parquet.ParquetWriter(path, schema) as writer:
        for start in range(0, groups * ROWS_PER_GROUP, 2**20):
            codes = rng.integers(groups, size=min(2**20, groups * ROWS_PER_GROUP - start))
            writer.write_table(pa.table([labels.take(codes), rng.gamma(shapes[codes], 2)], schema))


def with_estimax(path):
    roles = Roles(["x"], {})
    method = fitting.choose_method("gamma", roles, None, (), (), "wald", None)
    frame = fitting.fit_file(path, Request(["x", "gene"]), roles, ["gene"], method, 0.95).frame
    return [
        frame[name].to_numpy().reshape(-1, 2) for name in ("estimate", "stderr", "lower", "upper")
    ]


def _trigamma(x):
    """A recurrence and the asymptotic series, several times faster than SciPy's."""
    inverse = 1 / (x + 8)
    square = inverse * inverse
    series = 1 / 6 - square * (1 / 30 - square * (1 / 42 - square * (1 / 30 - square * 5 / 66)))
    return sum(1 / (x + k) ** 2 for k in range(8)) + inverse + square * (0.5 + inverse * series)


def from_statistics(n, mean, mean_log):
    """Minka's start and his generalised Newton steps, on all groups at once."""
    gap = np.log(mean) - mean_log
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        score = np.log(shape) - special.digamma(shape) - gap
        shape = 1 / (1 / shape + score / (shape - shape**2 * _trigamma(shape)))
    rate, trigamma = shape / mean, _trigamma(shape)
    scaled = n * (shape * trigamma - 1)
    estimate = np.column_stack([shape, rate])
    stderr = np.sqrt(np.column_stack([shape / scaled, rate**2 * trigamma / scaled]))
    return [estimate, stderr, estimate - Z * stderr, estimate + Z * stderr]


def with_polars(path, engine):
    x = pl.col("x")
    sums = pl.scan_parquet(path).group_by("gene").agg(n=x.count(), m=x.mean(), l=x.log().mean())
    table = sums.sort("gene").collect(engine=engine)
    return from_statistics(*(table[name].to_numpy() for name in "nml"))


def with_pandas(path):
    table = pd.read_parquet(path)
    table["log_x"] = np.log(table["x"])
    grouped = table.groupby("gene")
    return from_statistics(grouped["x"].count().to_numpy(), *grouped.mean().to_numpy().T)


def gamma_by_group(scale, text):
    folder = Path(tempfile.mkdtemp(prefix="estimax-benchmark-"))
    atexit.register(shutil.rmtree, folder)
    path, groups = folder / "genes.parquet", int(100_000 * scale)
    write_file(path, groups, text)
    return Workload(
        f"{groups * ROWS_PER_GROUP:,} rows in {groups:,} groups",
        lambda: with_estimax(path),
        [
            Peer("Polars, streaming", "tuned", lambda: with_polars(path, "streaming")),
            Peer("Polars, in memory", "array", lambda: with_polars(path, "in-memory")),
            Peer("pandas", "array", lambda: with_pandas(path)),
        ],
    )


WORKLOADS = {
    "number_labels": functools.partial(gamma_by_group, text=False),
    "text_labels": functools.partial(gamma_by_group, text=True),
}
