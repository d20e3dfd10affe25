"""Posteriors in NumPy and SciPy. Each function suits a whole array or a block of its rows."""

import numpy as np
from scipy import special, stats

ALPHA = np.linspace(0.5, 2, 20)
TAILS = (0.025, 0.975)
LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def beta_limits(heads, flips):
    """Under the uniform prior."""
    return [special.betaincinv(heads + 1, flips - heads + 1, tail) for tail in TAILS]


def beta_hpd(a, b):
    """Newton steps on both limits, until they have equal density and 95% between them."""
    limits, constant = np.array(beta_limits(a - 1, a + b - 2)), special.betaln(a, b)
    for _ in range(50):
        logs = (a - 1) * np.log(limits) + (b - 1) * np.log1p(-limits) - constant
        slopes, heights = (a - 1) / limits - (b - 1) / (1 - limits), np.exp(logs)
        short, gap = 0.95 - np.diff(special.betainc(a, b, limits), axis=0), logs[1] - logs[0]
        steps = (short * slopes[::-1] + gap * heights[::-1]) / (
            heights[1] * slopes[0] - heights[0] * slopes[1]
        )
        limits = np.clip(limits + steps, limits / 2, (1 + limits) / 2)
        if np.abs(steps / limits).max() < 1e-6:
            break
    return limits


def linear(X, y):
    """Coefficients' means and sds, and log evidence, under NormalInverseGamma(0, 0.1, 2, 2)."""
    (n, k), pull = X.shape, y @ X
    cov, shape = np.linalg.inv(X.T @ X + 0.1 * np.eye(k)), 2 + n / 2
    mean = pull @ cov
    scale = 2 + (np.einsum("ij,ij->i", y, y) - np.einsum("ij,ij->i", mean, pull)) / 2
    constant = np.linalg.slogdet(0.1 * cov)[1] / 2 + np.log(4) + special.gammaln(shape)
    sd = np.sqrt(np.outer(scale / (shape - 1), cov.diagonal()))
    return mean, sd, constant - n * LOG_ROOT_TWO_PI - shape * np.log(scale)


_T_DRAWS = stats.multivariate_t(np.zeros(4), df=6, seed=0).rvs(8192)
_T_LOGS = -5 * np.log1p((_T_DRAWS**2).sum(1) / 6)


def logistic_by_importance(X, y):
    """Means and sds under Normal(0, 2) priors, from a t about the mode. It has no diagnostic."""
    coef = np.zeros((len(y), X.shape[1]))
    for _ in range(5):
        p = special.expit(coef @ X.T)
        cov = np.linalg.inv((X.T * (p * (1 - p))[:, None]) @ X + np.eye(X.shape[1]) / 4)
        coef += (cov @ ((y - p) @ X - coef / 4)[..., None])[..., 0]
    draws = coef[:, None] + _T_DRAWS @ np.linalg.cholesky(cov).mT
    logs = (draws @ (y @ X)[..., None])[..., 0] - np.log1p(np.exp(draws @ X.T)).sum(2)
    logs -= np.einsum("ijk,ijk->ij", draws, draws) / 8 + _T_LOGS
    weights = special.softmax(logs, 1)[:, None]
    mean = (weights @ draws)[:, 0]
    return mean, np.sqrt((weights @ draws**2)[:, 0] - mean**2)


def dirichlet(counts):
    """Mean, sd and log evidence under `ALPHA`, for one row of counts each."""
    alpha, trials = counts + ALPHA, counts.sum(1)
    total = trials + ALPHA.sum()
    mean = alpha / total[:, None]
    terms = special.gammaln(alpha) - special.gammaln(counts + 1)
    evidence = terms.sum(1) + special.gammaln(trials + 1) - special.gammaln(total)
    constant = special.gammaln(ALPHA.sum()) - special.gammaln(ALPHA).sum()
    return mean, np.sqrt(mean * (1 - mean) / (total[:, None] + 1)), evidence + constant


def summarize(z, density, centre, unit, transform):
    """Mean, sd and limits of transform(centre + unit z), from each row's density on the even z.

    The CDF is the trapezoid rule with its end correction, inverted on a cubic Hermite spline.
    """
    step, rows = z[1] - z[0], np.arange(len(density))
    weights, values = (
        density / density.sum(1, keepdims=True),
        transform(centre[:, None] + unit[:, None] * z),
    )
    mean = np.einsum("ij,ij->i", weights, values)
    sd = np.sqrt(np.einsum("ij,ij->i", weights, (values - mean[:, None]) ** 2))
    cdf = weights.cumsum(1) - weights / 2
    near, far = weights[:, 3:-1] - weights[:, 1:-3], weights[:, 4:] - weights[:, :-4]
    cdf[:, 2:-2] -= near * (41 / 720) - far * (11 / 1440)
    limits = []
    for tail in TAILS:
        cell = (cdf < tail).sum(1) - 1
        low, rise = cdf[rows, cell], cdf[rows, cell + 1] - cdf[rows, cell]
        left, right = weights[rows, cell], weights[rows, cell + 1]
        square, cube = 3 * rise - 2 * left - right, left + right - 2 * rise
        s = (tail - low) / rise
        for _ in range(2):
            miss = low - tail + s * (left + s * (square + s * cube))
            s -= miss / (left + s * (2 * square + 3 * s * cube))
        limits.append(transform(centre + unit * (z[cell] + s * step)))
    return [mean, sd, *limits]


def logit_normal_grid(heads, flips, nodes=41):
    """A binomial's p under LogitNormal(0, 1.5): mean, sd, limits and log evidence."""
    centre = np.log((heads + 1) / (flips - heads + 1))
    for _ in range(3):
        p = special.expit(centre)
        curvature = flips * p * (1 - p) + 1 / 2.25
        centre = centre + (heads - flips * p - centre / 2.25) / curvature
    z, unit = np.linspace(-8, 8, nodes), curvature**-0.5
    u = centre[:, None] + unit[:, None] * z
    logs = heads[:, None] * u - flips[:, None] * np.log1p(np.exp(u)) - u * u / 4.5
    top = logs[:, nodes // 2]
    density = np.exp(logs - top[:, None])
    constant = -np.log(1.5 * (flips + 1)) - special.betaln(heads + 1, flips - heads + 1)
    evidence = top + np.log(density.sum(1) * unit * (z[1] - z[0])) + constant - LOG_ROOT_TWO_PI
    return [*summarize(z, density, centre, unit, special.expit), evidence]


def weibull_grid(x, nodes=37):
    """Shape under LogNormal(0, 1) and scale under Gamma(2, ½): their summaries, and log evidence.

    The sum over the data is taken once for each shape, since the scale factors out of it.
    """
    n, y = x.shape[1], np.log(x)
    mean = y.mean(1)
    y -= mean[:, None]
    shape = np.pi / np.sqrt(6) / y.std(1)
    for _ in range(2):
        powers = np.exp(shape[:, None] * y)
        total = powers.sum(1)
        first, second = (np.einsum("ij,ij->i", powers, y**k) / total for k in (1, 2))
        shape -= (first - 1 / shape) / (second - first**2 + shape**-2)
    z = np.linspace(-7.5, 7.5, nodes)
    centres = np.log(shape), mean + np.log(np.exp(shape[:, None] * y).mean(1)) / shape
    units = np.full(len(x), 0.78 / np.sqrt(n)), 1.05 / np.sqrt(n) / shape
    u, v = (
        centre[:, None] + unit[:, None] * z for centre, unit in zip(centres, units, strict=True)
    )
    shapes, offsets = np.exp(u), (v - mean[:, None])[:, None]
    sums = np.exp(shapes[:, :, None] * y[:, None]).sum(2)
    scaled = -shapes[:, :, None] * offsets
    logs = n * scaled - sums[:, :, None] * np.exp(scaled)
    logs += (n * u - u * u / 2)[:, :, None] + (2 * v - np.exp(v) / 2)[:, None]
    top = logs[:, nodes // 2, nodes // 2].copy()
    density = np.exp(logs - top[:, None, None])
    area = units[0] * units[1] * (z[1] - z[0]) ** 2
    evidence = top + np.log(density.sum((1, 2)) * area / 4) - n * mean - LOG_ROOT_TWO_PI
    of_shape = summarize(z, density.sum(2), centres[0], units[0], np.exp)
    return [*of_shape, *summarize(z, density.sum(1), centres[1], units[1], np.exp), evidence]
