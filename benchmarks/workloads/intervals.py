"""A fit and its 95% confidence limits, by each kind of method."""

import functools

import numpy as np
from scipy import stats

import estimax as ex
from benchmarks.harness import Peer, Workload, in_blocks, numpy_peers
from benchmarks.peers import intervals, numba_fits, numpy_fits

RESAMPLES = 1999


def limits(family, data, method, fit_options=None, **options):
    def run():
        fit = ex.fit_mle(family, data, **(fit_options or {}))
        return [limit for pair in fit.interval(method, **options).values() for limit in pair]

    return run


def weibull_profile(scale):
    x = ex.Weibull(1.5, 2).sample(0, (int(40_000 * scale), 50))
    peers = [
        Peer("blocked NumPy", "tuned", lambda: in_blocks(intervals.numpy_weibull_profile, 1024, x)),
        Peer("Numba", "tuned", lambda: intervals.numba_weibull_profile(x)),
        Peer("NumPy", "array", lambda: intervals.numpy_weibull_profile(x)),
    ]
    return Workload(f"{len(x):,} × 50", limits(ex.Weibull, x, "profile"), peers)


def weibull_sandwich(scale):
    x = ex.Weibull(1.5, 2).sample(0, (int(40_000 * scale), 50))
    peers = numpy_peers("NumPy", intervals.weibull_sandwich, 2048, x)
    return Workload(f"{len(x):,} × 50", limits(ex.Weibull, x, "sandwich"), peers)


def wilson(scale):
    k, failures = np.random.default_rng(0).integers(1, 100_000, (2, int(1_000_000 * scale)))
    run = limits(ex.Binomial, k, "wilson", {"trials": k + failures, "axis": ()})
    peers = numpy_peers("NumPy", intervals.wilson, 2**15, k, k + failures)
    return Workload(f"{len(k):,} counts", run, peers)


def clopper_pearson(most_trials, scale):
    rng = np.random.default_rng(0)
    trials = rng.integers(1, most_trials + 1, int(1_000_000 * scale))
    k = rng.binomial(trials, rng.uniform(size=len(trials)))
    few, share = slice(len(k) // 10), 0.1
    peers = [
        Peer("SciPy", "array", lambda: intervals.clopper_pearson(k[few], trials[few]), share),
        Peer(
            "blocked SciPy",
            "tuned",
            lambda: in_blocks(intervals.clopper_pearson, 2048, k[few], trials[few]),
            share,
        ),
    ]
    if most_trials**2 < len(k):
        peers.append(
            Peer("SciPy table", "tuned", lambda: intervals.clopper_pearson_by_table(k, trials))
        )
    run = limits(ex.Binomial, k, "clopper_pearson", {"trials": trials, "axis": ()})
    return Workload(f"{len(k):,} counts of up to {most_trials:,}", run, peers)


def normal_exact(scale):
    x = ex.Normal(3, 2).sample(0, (int(100_000 * scale), 100))
    fits = [
        ("blocked NumPy", "tuned", lambda: in_blocks(numpy_fits.normal, 512, x)),
        ("Numba", "tuned", lambda: numba_fits.normal(x)),
        ("NumPy", "array", lambda: (x.mean(1), x.std(1))),
    ]
    peers = [Peer(*label, lambda f=fit: intervals.normal_exact(f(), 100)) for *label, fit in fits]
    return Workload(f"{len(x):,} × 100", limits(ex.Normal, x, "exact"), peers)


def agree_within_resampling_error(ours, theirs):
    ours = np.array(ours)[:, : len(theirs[0])]
    width = np.repeat(ours[1::2] - ours[::2], 2, 0)
    np.testing.assert_array_less(np.mean(np.abs(ours - theirs) / width, 1), 0.05)


def scipy_bootstrap(x, estimates, method):
    def statistic(sample, axis):
        return np.stack(estimates(sample.reshape(-1, sample.shape[axis]))[:2]).reshape(
            2, *sample.shape[:-1]
        )

    options = {"n_resamples": RESAMPLES, "batch": 50, "axis": -1, "method": method, "rng": 0}
    low, high = stats.bootstrap((x,), statistic, vectorized=True, **options).confidence_interval
    return low[0], high[0], low[1], high[1]


def normal_bootstrap(scale):
    x = ex.Normal(3, 2).sample(0, (int(2_000 * scale), 50))
    few = x[: len(x) // 10]
    peers = [
        Peer("NumPy products", "tuned", lambda: intervals.normal_bootstrap(x, RESAMPLES)),
        Peer("SciPy", "array", lambda: scipy_bootstrap(few, numpy_fits.normal, "BCa"), 0.1),
    ]
    run, size = limits(ex.Normal, x, "bootstrap"), f"{len(x):,} × 50, BCa of {RESAMPLES:,}"
    return Workload(size, run, peers, agree_within_resampling_error)


def weibull_bootstrap(scale):
    x = ex.Weibull(1.5, 2).sample(0, (int(320 * scale), 50))
    few, by_fit = (
        x[: len(x) // 4],
        functools.partial(intervals.weibull_bootstrap, resamples=RESAMPLES),
    )
    in_numpy = functools.partial(by_fit, fit=numpy_fits.weibull)
    peers = [
        Peer("blocked NumPy", "tuned", lambda: in_blocks(in_numpy, 4, few), 0.25),
        Peer("Numba", "tuned", lambda: by_fit(few, fit=numba_fits.weibull), 0.25),
        Peer(
            "SciPy", "array", lambda: scipy_bootstrap(few, numpy_fits.weibull, "percentile"), 0.25
        ),
    ]
    run = limits(ex.Weibull, x, "bootstrap", kind="percentile")
    size = f"{len(x):,} × 50, percentiles of {RESAMPLES:,}"
    return Workload(size, run, peers, agree_within_resampling_error)


WORKLOADS = {
    "weibull_profile": weibull_profile,
    "weibull_sandwich": weibull_sandwich,
    "wilson": wilson,
    "clopper_pearson": functools.partial(clopper_pearson, 200),
    "clopper_pearson_distinct": functools.partial(clopper_pearson, 100_000),
    "normal_exact": normal_exact,
    "normal_bootstrap": normal_bootstrap,
    "weibull_bootstrap": weibull_bootstrap,
}
