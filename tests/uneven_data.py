"""Small datasets with uneven exposures, trials and leverage, where likelihoods have many peaks."""

import numpy as np

ROWS = 12


def log_uniform(rng, low, high, shape):
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


def shortened(rng, table, fewest):
    """Each dataset keeps its first few rows."""
    is_cut = np.arange(ROWS) >= rng.integers(fewest, ROWS + 1, (len(table), 1))
    table = table.astype(float)
    table[is_cut] = np.nan
    return table


def amounts(rng, count):
    """Exposures, and each row's dispersion, which in half the datasets depends on the exposure."""
    spread = rng.uniform(0, 3.5, (count, 1))
    deviation = rng.normal(size=(count, ROWS))
    in_strata = rng.random((count, 1)) < 0.4
    deviation = np.where(in_strata, np.round(deviation), deviation).clip(-2, 2)
    dispersion = log_uniform(rng, 1e-3, 3, (count, 1))
    dispersion = dispersion * np.exp(-deviation * spread * (rng.random((count, 1)) < 0.5))
    return log_uniform(rng, 1, 30, (count, 1)) * np.exp(spread * deviation), dispersion.clip(0, 10)


def design(rng, count, width):
    """An intercept, and covariates that are normal, heavy-tailed, skewed or binary."""
    shape = count, ROWS, width
    kinds = [
        rng.normal(size=shape),
        rng.standard_t(1.5, shape).clip(-60, 60),
        rng.lognormal(0, 1.3, shape),
        rng.integers(0, 2, shape),
    ]
    X = np.choose(rng.integers(0, len(kinds), (count, 1, width)), kinds)
    X[..., 0] = 1
    return X


def predictor(rng, X, bound):
    return (X * rng.normal(size=(len(X), 1, X.shape[2]))).sum(2).clip(-bound, bound)


def overdispersed_counts(rng, count, width):
    (exposure, dispersion), X = amounts(rng, count), design(rng, count, width)
    mean = exposure * np.exp(predictor(rng, X, 4))
    y = rng.poisson(mean * rng.gamma(1 / dispersion, dispersion))
    return shortened(rng, y, width + 1), X, exposure


def overdispersed_shares(rng, count, categories):
    trials, dispersion = amounts(rng, count)
    alpha = rng.dirichlet([1.5] * categories, (count, 1)) / dispersion[..., None]
    logs = np.log(rng.gamma(alpha + 1)) + np.log(rng.random(alpha.shape)) / alpha
    p = np.exp(logs - logs.max(2, keepdims=True))
    counts = rng.multinomial(np.ceil(trials).astype(int), p / p.sum(2, keepdims=True))
    return shortened(rng, counts, 2)


def glm_responses(rng, count, width, link, has_trials):
    """Few events, so that many datasets are separated or nearly so."""
    X = design(rng, count, width)
    eta = predictor(rng, X, 4) * log_uniform(rng, 0.5, 2 if link == "log" else 5, (count, 1))
    if link == "log":
        exposure = amounts(rng, count)[0] / 50
        return shortened(rng, rng.poisson(exposure * np.exp(eta)), width + 1), X, exposure
    trials = np.ceil(amounts(rng, count)[0] / 20) if has_trials else np.ones_like(eta)
    y = rng.binomial(trials.astype(int), 1 / (1 + np.exp(-eta)))
    return shortened(rng, y, width + 1), X, trials


def clustered(rng, count):
    """Samples with light or heavy tails, half of them in two or three clusters."""
    df = log_uniform(rng, 0.5, 30, (count, 1))
    centres = rng.normal(size=(count, 3)) * log_uniform(rng, 1, 30, (count, 1))
    kinds = rng.integers(0, 3, (count, ROWS)) * rng.integers(0, 2, (count, 1))
    x = np.take_along_axis(centres, kinds, 1) + rng.standard_t(df, (count, ROWS))
    return shortened(rng, x, 4)
