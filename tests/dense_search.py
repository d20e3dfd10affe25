"""Dense searches for the highest peak of a likelihood, in NumPy, for many small datasets at once.

Datasets are rows, padded with NaN. Each search returns the greatest log-likelihood that it met, so
it can fall short of the peak but never exceed it.
"""

import numpy as np
from scipy import special

DISPERSIONS = np.exp(np.arange(4.5, -15, -0.2))


def log_rising(a, count):
    """log Γ(a + count) − log Γ(a) − log count!, which stays accurate for a huge a."""
    some = np.maximum(count, 1)
    return np.where(count > 0, -special.betaln(a, some) - np.log(some), 0)


def solve(X, curvatures, slopes):
    """The Newton step of a regression, shortened to move no η by more than 2."""
    gram = (X.mT * curvatures[:, None]) @ X
    gram += 1e-12 * gram * np.eye(X.shape[-1]) + 1e-300 * np.eye(X.shape[-1])
    step = np.linalg.solve(gram, X.mT @ slopes[..., None])
    return step[..., 0] / np.maximum(abs(X @ step).max(1) / 2, 1)


def negative_binomial(y, X, exposure):
    """The best coefficients at each dispersion of a fine grid."""
    used, y = ~np.isnan(y), np.nan_to_num(y)
    X, best = X * used[..., None], np.full(len(y), -np.inf)
    coef = np.zeros(X.shape[::2])
    coef[:, 0] = np.log((y / exposure).sum(1) / used.sum(1) + 1e-9)
    for index, size in enumerate(1 / DISPERSIONS):
        for step in range(3 if index else 12):
            mean = exposure * np.exp(X @ coef[..., None])[..., 0]
            if step < 2 or not index:
                share = size / (size + mean)
                coef += solve(X, mean * (1 + y / size) * share**2, (y - mean) * share)
        terms = log_rising(size, y) - special.xlog1py(y, size / mean) - size * np.log1p(mean / size)
        best = np.fmax(best, terms.sum(1, where=used))
    return best


def dirichlet_multinomial(counts):
    """The best shares at each dispersion of a fine grid, by a fixed-point iteration."""
    counts = np.nan_to_num(counts)
    shares, best = np.maximum(counts.sum(1, keepdims=True), 1e-200), np.full(len(counts), -np.inf)
    shares /= shares.sum(2, keepdims=True)
    for total in 1 / DISPERSIONS[::-1]:
        for _ in range(2):
            alpha = total * shares
            gains = alpha * (special.digamma(alpha + counts) - special.digamma(alpha))
            shares = np.maximum(gains.sum(1, keepdims=True), 1e-200)
            shares /= shares.sum(2, keepdims=True)
        terms = log_rising(total * shares, counts).sum(2) - log_rising(total, counts.sum(2))
        best = np.fmax(best, terms.sum(1))
    return best


def glm_terms(link, y, amount, eta):
    """Each row's log-likelihood and its slope in η, then the same for its log information."""
    if link == "log":
        mean = amount * np.exp(eta)
        return special.xlogy(y, mean) - mean - special.gammaln(y + 1), y - mean, np.log(mean), 1
    log_cdf = special.log_expit if link == "logit" else special.log_ndtr
    up, down = log_cdf(eta), log_cdf(-eta)
    log_density = up + down if link == "logit" else -(eta**2 + np.log(2 * np.pi)) / 2
    rise, fall = np.exp(log_density - up), np.exp(log_density - down)
    terms = y * up + (amount - y) * down + log_rising(amount - y + 1, y)
    log_information = np.log(amount) + 2 * log_density - up - down
    bend = 2 * (rise - fall if link == "logit" else -eta) - rise + fall
    return terms, y * rise - (amount - y) * fall, log_information, bend


def firth_height(link, y, X, amount, coef):
    """The penalised log-likelihood."""
    used, eta = ~np.isnan(y), (X @ coef[..., None])[..., 0]
    terms, _, log_information, _ = glm_terms(link, np.nan_to_num(y), amount, eta)
    root = np.linalg.qr(X * (used * np.exp(log_information / 2))[..., None], mode="r")
    return terms.sum(1, where=used) + np.log(abs(np.linalg.diagonal(root))).sum(1)


def firth(link, y, X, amount, rng, starts=10, steps=14):
    """The best of several runs of scoring steps, whose first leverages sit on random rows."""
    used, counts = ~np.isnan(y), np.nan_to_num(y)
    X, heights = X * used[..., None], []
    for _ in range(starts):
        coef, favoured = np.zeros(X.shape[::2]), np.exp(8 * rng.normal(size=y.shape).clip(-2, 2))
        for step in range(steps):
            eta = (X @ coef[..., None])[..., 0]
            _, slopes, log_information, bend = glm_terms(link, counts, amount, eta)
            information = np.exp(log_information)
            weights = favoured if step < steps // 2 else information
            leverages = (np.linalg.qr(X * np.sqrt(weights)[..., None])[0] ** 2).sum(2)
            extra = leverages * {"log": 0, "logit": information / amount, "probit": 0.5}[link]
            coef += solve(X, information + extra, slopes + leverages * bend / 2)
        heights.append(firth_height(link, y, X, amount, coef))
    return np.fmax.reduce(heights)
