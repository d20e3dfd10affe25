"""Whole simulation studies, beside NumPy versions that use the same short cuts.

Each side returns bias, empirical SE, coverage and width for every cell, method and parameter.
"""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import special, stats

import estimax as ex
from benchmarks.harness import Peer, Workload

Z = special.ndtri(0.975)
COMPARED = ["bias", "empirical_se", "coverage", "width"]


def _ours(study):
    def run():
        summary = ex.run_study(study).summary
        measures = summary["measure"][:15].tolist()
        table = summary[["value", "mcse"]].to_numpy().reshape(-1, 15, 2)
        return table[:, [measures.index(name) for name in COMPARED]].transpose(2, 0, 1)

    return run


def _agree(ours, theirs):
    """Within six standard errors of the difference, plus a little for rare events."""
    (values, errors), (other,) = ours, theirs
    np.testing.assert_array_less(np.abs(values - other), 6 * 2**0.5 * errors + 2e-4)


def _sums(truth, estimate, stderr, lower, upper, weight=None):
    """The sums behind all of a study's measures and their Monte Carlo errors."""
    error, variance, width = estimate - truth, stderr * stderr, upper - lower
    square = error * error
    events = (upper < truth, lower > truth, (lower > 0) | (upper < 0))
    if weight is not None:
        terms = [error**0, error, square, width, *events, square * error, square * square]
        return np.array([*terms, variance, variance * variance, width * width]) @ weight
    sums = [len(error), error.sum(), square.sum(), width.sum(), *map(np.count_nonzero, events)]
    return [
        *sums,
        square @ error,
        square @ square,
        variance.sum(),
        variance @ variance,
        width @ width,
    ]


def _wald(truth, estimate, stderr):
    margin = Z * stderr
    return _sums(truth, estimate, stderr, estimate - margin, estimate + margin)


def _simulate(block_sums, cells, replications, block, threads):
    """`block_sums(rng, size, *cell)` for every block of every cell."""
    sizes = np.diff([*range(0, replications, block), replications])

    def work(task):
        seed, (cell, size) = task
        with np.errstate(all="ignore"):
            return block_sums(np.random.Generator(np.random.SFC64(seed)), size, *cell)

    with ThreadPoolExecutor(threads) as pool:
        sums = np.array(list(pool.map(work, enumerate(itertools.product(cells, sizes)))))
    return _measures(sums.reshape(len(cells), len(sizes), -1, 12).sum(1).reshape(-1, 12))


def _measures(sums):
    _, bias, mse, width, below, above = (sums[:, :6] / sums[:, :1]).T
    return [np.stack([bias, np.sqrt(mse - bias**2), 1 - below - above, width], 1)]


def _workload(data, methods, replications, tuned, block, plain=None):
    """The tuned peer runs in cache-sized blocks on all cores, and the plain one on whole arrays."""
    cells = list(itertools.product(*(v for v in data.values() if isinstance(v, list))))
    replications = int(replications)
    study = {"seed": 1, "replications": replications, "data": data, "methods": methods}

    def peer(make, block, threads):
        return lambda: _simulate(make(), cells, replications, block, threads)

    peers = [
        Peer("blocked NumPy", "tuned", peer(tuned, block, os.cpu_count())),
        Peer("NumPy", "array", peer(plain or tuned, replications, 1)),
    ]
    return Workload(f"{len(cells)} cells × {replications:,}", _ours(study), peers, _agree)


def _proportion_fits(n, names):
    """Estimate, stderr, lower and upper for each method and each count from 0 to n."""
    k = np.arange(n + 1.0)
    p = k / n
    stderr = np.sqrt(p * (1 - p) / n)

    def beta(a_low, b_low, a_high, b_high):
        lower = np.where(k > 0, special.betaincinv(a_low, b_low, 0.025), 0)
        return p, stderr, lower, np.where(k < n, special.betaincinv(a_high, b_high, 0.975), 1)

    def wilson():
        centre, margin = k + Z * Z / 2, Z * np.sqrt(k * (1 - p) + Z * Z / 4)
        return p, stderr, (centre - margin) / (n + Z * Z), (centre + margin) / (n + Z * Z)

    def bayes():
        a, b = k + 5, n - k + 5
        limits = special.betaincinv(a, b, [[0.025], [0.975]])
        return a / (n + 10), np.sqrt(a * b / (n + 11)) / (n + 10), *limits

    formulas = {
        "wald": lambda: (p, stderr, np.maximum(p - Z * stderr, 0), np.minimum(p + Z * stderr, 1)),
        "wilson": wilson,
        "jeffreys": lambda: beta(k + 0.5, n - k + 0.5, k + 0.5, n - k + 0.5),
        "clopper_pearson": lambda: beta(k, n - k + 1, k + 1, n - k),
        "bayes": bayes,
    }
    return np.array([formulas[name]() for name in names]).swapaxes(0, 1)


def _proportions(family, sizes, ps, names, replications):
    def with_counts(histogram):
        fits = {n: _proportion_fits(n, names) for n in sizes}

        def block(rng, size, n, p):
            counts = histogram(rng, size, n, p)
            seen = np.flatnonzero(counts)
            return _sums(p, *fits[n][..., seen], counts[seen]).T

        return block

    def by_sorting(rng, size, n, p):
        u, cdf = rng.random(size), np.zeros(n + 1)
        k = np.arange(
            *np.clip(n * p + np.array([-9, 9]) * (n * p * (1 - p) + 9) ** 0.5, 0, n + 1).astype(int)
        )
        cdf[k], cdf[k[-1] :] = special.bdtr(k, n, p), 1
        u.sort()
        return np.diff(u.searchsorted(cdf), prepend=0)

    def by_drawing(rng, size, n, p):
        return np.bincount(rng.binomial(n, p, size), minlength=n + 1)

    bayes = {"estimator": "posterior", "prior": ex.Beta(5, 5)}
    methods = {name: bayes if name == "bayes" else {"interval": name} for name in names}
    data = {"family": family, "n": sizes, "p": ps}
    tuned, plain = (lambda: with_counts(by_sorting)), (lambda: with_counts(by_drawing))
    return _workload(data, methods, replications, tuned, 2**17, plain)


def coin(scale):
    names = ["wald", "wilson", "jeffreys", "clopper_pearson", "bayes"]
    return _proportions(
        "bernoulli", [10, 20, 50], [k / 100 for k in range(1, 100)], names, 1e5 * scale
    )


def binomial(scale):
    names = ["wald", "wilson", "clopper_pearson"]
    return _proportions("binomial", [30, 200, 2000], [0.01, 0.1, 0.3, 0.5], names, 2e6 * scale)


def exact(scale):
    names, sizes, ps = ["wald", "wilson"], list(range(10, 10 + int(500 * scale))), [0.05, 0.2, 0.5]

    def by_numpy():
        parts, p = [], np.array(ps)[:, None]
        for n in sizes:
            fits, chances = _proportion_fits(n, names), stats.binom.pmf(np.arange(n + 1), n, p)
            parts += [
                _sums(truth, *fits, weights).T for truth, weights in zip(ps, chances, strict=True)
            ]
        return _measures(np.concatenate(parts))

    data = {"family": "binomial", "trials": sizes, "p": ps}
    study = {"replications": "exact", "data": data, "methods": {k: {"interval": k} for k in names}}
    peers = [Peer("NumPy", "array", by_numpy)]
    return Workload(f"{len(sizes) * len(ps):,} cells", _ours(study), peers, _agree)


def normal(scale):
    sizes = [5, 20, 100]

    def make():
        t = {n: stats.t.ppf(0.975, n - 1) * np.sqrt(n / (n - 1)) for n in sizes}
        chi = {n: np.sqrt(n / stats.chi2.ppf([0.975, 0.025], n - 1)) for n in sizes}

        def block(rng, size, n, sigma):
            mean = 1 + rng.standard_normal(size) * (sigma / n**0.5)
            sd = np.sqrt(rng.standard_gamma((n - 1) / 2, size) * (2 * sigma**2 / n))
            of_mean, of_sd = sd * n**-0.5, sd * (2 * n) ** -0.5
            margin = t[n] * of_mean
            return [
                _wald(1, mean, of_mean),
                _wald(sigma, sd, of_sd),
                _sums(1, mean, of_mean, mean - margin, mean + margin),
                _sums(sigma, sd, of_sd, sd * chi[n][0], sd * chi[n][1]),
            ]

        return block

    data = {"family": "normal", "n": sizes, "mu": 1, "sigma": [1, 3]}
    methods = {name: {"interval": name} for name in ("wald", "exact")}
    return _workload(data, methods, 1e6 * scale, make, 8192)


def _trigamma(a):
    """By recurrence and series. SciPy's `polygamma` is ten times slower."""
    r = 1 / (a + 6)
    s = r * r
    series = r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66))))
    return series + sum(1 / (a + k) ** 2 for k in range(6))


def gamma(scale):
    def block(rng, size, n, shape):
        x = rng.standard_gamma(shape, (n, size))
        mean = x.mean(0)
        gap = np.log(mean) - np.log(x, out=x).mean(0)
        a = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(2):
            a = 1 / (1 / a + (np.log(a) - special.digamma(a) - gap) / (a - a * a * _trigamma(a)))
        rate, curvature = a * 2 / mean, _trigamma(a)
        scaled = 1 / (n * (a * curvature - 1))
        return [
            _wald(shape, a, np.sqrt(a * scaled)),
            _wald(2, rate, rate * np.sqrt(curvature * scaled)),
        ]

    data = {"family": "gamma", "n": [20, 50], "shape": [0.7, 3], "rate": 2}
    return _workload(data, {"mle": {"interval": "wald"}}, 1e5 * scale, lambda: block, 2048)


def weibull(scale):
    def block(rng, size, n, shape):
        logs = np.log(rng.standard_exponential((n, size))) / shape
        centre = logs.mean(0)
        logs -= centre
        squares = logs * logs
        k = 1.2825 / np.sqrt(squares.mean(0))
        while True:  # Newton steps on the shape, with the scale profiled out
            powers = np.exp(k * logs)
            total = powers.sum(0)
            first, second = (np.einsum("ij,ij->j", powers, x) / total for x in (logs, squares))
            curvature = second - first * first + 1 / (k * k)
            step = (first - 1 / k) / curvature
            if np.abs(step / k).max() < 1e-8:
                break
            k = np.maximum(k - step, k / 2)
        log_scale = np.log(total / n) / k
        size, variance = 2 * np.exp(log_scale + centre), 1 / (n * curvature)
        spread = np.sqrt(1 / n + (first - log_scale) ** 2 * variance) / k
        return [_wald(shape, k, np.sqrt(variance)), _wald(2, size, size * spread)]

    data = {"family": "weibull", "n": [20, 50], "shape": [0.7, 1.5], "scale": 2}
    return _workload(data, {"mle": {"interval": "wald"}}, 1e5 * scale, lambda: block, 1024)


def logistic(scale):
    coef = [-1, 0.5, -0.5, 0.25, 0]

    def block(rng, size, n, _):
        X = np.ones((size, len(coef), n))
        X[:, 1:] = rng.standard_normal((size, len(coef) - 1, n))
        y = rng.random((size, 1, n)) * (1 + np.exp(-np.array([coef]) @ X)) < 1
        b, p = np.zeros((size, 1, len(coef))), np.full(y.shape, 0.5)
        while True:
            information = (X * (p * (1 - p))) @ X.mT
            step = np.linalg.solve(information, X @ (y - p).mT).mT
            b += step
            if np.abs(step).max() < 1e-7:
                break
            p = 1 / (1 + np.exp(-b @ X))
        stderr = np.sqrt(np.linalg.inv(information).diagonal(0, 1, 2))
        return [_wald(truth, b[:, 0, j], stderr[:, j]) for j, truth in enumerate(coef)]

    data = {"family": "bernoulli", "n": [200], "coef": [coef]}
    return _workload(data, {"mle": {"interval": "wald"}}, 2e4 * scale, lambda: block, 128)


WORKLOADS = {f.__name__: f for f in (coin, binomial, exact, normal, gamma, weibull, logistic)}
