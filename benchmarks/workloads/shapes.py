"""One closed form and one iterative fit, on shapes and kinds of data that were not tuned to."""

import functools

import numpy as np
from scipy import stats

import estimax as ex
from benchmarks.harness import Peer, Workload, in_blocks
from benchmarks.workloads.files import from_statistics
from benchmarks.workloads.fits import CASES, SCIPY_FITS, draw, outputs, peers

SHAPES = {
    "short": (1_000_000, 5),
    "few": (1_000, 100),
    "long": (1_000, 10_000),
    "one_huge": (1, 10_000_000),
}


def shaped(name, datasets, n, scale):
    x = draw(CASES[name][0], datasets, n, scale)
    others = [peer for peer in peers(name, x, {}) if peer.kind in ("tuned", "array")]
    return Workload(f"{len(x):,} × {n:,}", lambda: outputs(ex.fit_mle(name, x)), others)


def one_small(name, _):
    x = CASES[name][0].sample(0, 50)
    peer = Peer("SciPy", "library", lambda: np.array(SCIPY_FITS[name](x))[:, None], tolerance=1e-3)
    return Workload(
        "1 × 50", lambda: [value[None] for value in outputs(ex.fit_mle(name, x))], [peer]
    )


def spoiled(name, scale):
    """One dataset in 25 is empty, constant, infinite or negative. The peer is clean data."""
    clean = draw(CASES[name][0], 1_000_000, 20, scale)
    x = clean.copy()
    x[1::100], x[2::100], x[3::100, 0], x[4::100, 0] = np.nan, 1.0, np.inf, -1.0

    def fit(data):
        return [ex.fit_mle(name, data).loglik[::100]]

    return Workload(f"{len(x):,} × 20", lambda: fit(x), [Peer("clean", "own", lambda: fit(clean))])


def numpy_weibull(x, weights, events):
    """Newton steps on the shape, with the scale profiled out."""
    y = np.log(np.where(weights > 0, x, 1))
    count = np.einsum("ij->i", events)
    y -= (centre := np.einsum("ij,ij->i", events, y) / count)[:, None]
    squares = y * y
    shape = np.pi / np.sqrt(6 * np.einsum("ij,ij->i", weights, squares) / weights.sum(1))
    for _ in range(30):
        terms = weights * np.exp(shape[:, None] * y)
        total = np.einsum("ij->i", terms)
        first, second = (np.einsum("ij,ij->i", terms, power) / total for power in (y, squares))
        step = (first - 1 / shape) / (second - first**2 + 1 / shape**2)
        if np.abs(step / shape).max() < 3e-9:
            break
        shape = shape - step
    return shape, np.exp(centre + np.log(total / count) / shape)


def weibull_with(keyword, scale):
    x, rng = draw(ex.Weibull(1.5, 2), 40_000, 50, scale), np.random.default_rng(0)
    flags, options = rng.random(x.shape) < 0.2, {}
    if keyword == "missing":
        x[flags] = np.nan
    else:
        options[keyword] = flags if keyword == "censored" else rng.integers(1, 4, x.shape) * 1.0

    def numpy_fit(x, extra):
        weights = extra if keyword == "weights" else 1.0 - np.isnan(x)
        return numpy_weibull(x, weights, weights * ~extra if keyword == "censored" else weights)

    extra = options.get(keyword, flags)
    return Workload(
        f"{len(x):,} × 50",
        lambda: outputs(ex.fit_mle(ex.Weibull, x, **options)),
        [
            Peer("blocked NumPy", "tuned", lambda: in_blocks(numpy_fit, 1000, x, extra)),
            Peer("NumPy", "array", lambda: numpy_fit(x, extra)),
        ],
    )


def gamma_censored(scale):
    x = draw(ex.Gamma(2.5, 2), 2_000, 50, scale)
    x, censored = np.minimum(x, 1.8), x > 1.8

    def loop():
        """Its simplex search needs a start."""
        rows = map(stats.CensoredData.right_censored, x[:10], censored)
        return [np.array([stats.gamma.fit(row, 2, floc=0, scale=0.5)[0] for row in rows])]

    return Workload(
        f"{len(x):,} × 50",
        lambda: outputs(ex.fit_mle(ex.Gamma, x, censored=censored)),
        [Peer("SciPy", "loop", loop, 10 / len(x), 1e-3)],
    )


def gamma_ragged(scale):
    rng = np.random.default_rng(0)
    datasets = [rng.gamma(2.5, size=n) for n in rng.integers(5, 200, int(50_000 * scale))]

    def by_numpy():
        x, n = np.concatenate(datasets), np.fromiter(map(len, datasets), int)
        sums = (np.add.reduceat(terms, n.cumsum() - n) / n for terms in (x, np.log(x)))
        return from_statistics(n, *sums)[0].T

    return Workload(
        f"a list of {len(datasets):,}",
        lambda: outputs(ex.fit_mle(ex.Gamma, datasets)),
        [Peer("NumPy", "array", by_numpy)],
    )


WORKLOADS = {
    "gamma_censored": gamma_censored,
    "gamma_ragged": gamma_ragged,
    **{
        f"{name}_{label}": functools.partial(shaped, name, *shape)
        for name in ("normal", "weibull")
        for label, shape in SHAPES.items()
    },
    **{
        f"weibull_{key}": functools.partial(weibull_with, key)
        for key in ("missing", "weights", "censored")
    },
    **{f"{name}_one_small": functools.partial(one_small, name) for name in ("weibull", "gamma")},
    **{f"{name}_spoiled": functools.partial(spoiled, name) for name in ("log_normal", "weibull")},
}
