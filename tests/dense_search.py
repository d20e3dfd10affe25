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


def student_t(x, df=None, scale=None, steps=60):
    """The highest regular peak met by reweighting from each observation, and from the mean."""
    used, mean = ~np.isnan(x)[:, None], np.nanmean(x, 1, keepdims=True)
    loc = np.hstack([np.where(np.isnan(x), mean, x), mean, mean])[..., None]
    x, n = np.nan_to_num(x)[:, None], used.sum(2, keepdims=True)
    gaps = np.sort(np.where(used, abs(x - loc), np.inf), 2)
    spread = gaps[..., 1:2].copy()
    spread[:, -2:] = np.take_along_axis(gaps, n - 1, 2)[:, -2:]
    spread = spread if scale is None else scale
    nu = df or np.r_[[0.5] * (loc.shape[1] - 2), 1.5, 30][:, None]
    for _ in range(steps):
        squares = used * ((x - loc) / spread) ** 2
        weights = used / (nu + squares)
        total, before = weights.sum(2, keepdims=True), (spread, nu)
        loc = (weights * x).sum(2, keepdims=True) / total
        if scale is None:
            spread = np.sqrt((weights * (x - loc) ** 2).sum(2, keepdims=True) / total)
            spread = np.maximum(spread, 1e-30)
        if df is None:
            gain = n * (special.digamma((nu + 1) / 2) - special.digamma(nu / 2))
            gain += ((nu + 1) * weights * squares / nu).sum(2, keepdims=True)
            loss = n / nu + np.log1p(squares / nu).sum(2, keepdims=True)
            nu = np.minimum(nu * (gain / loss) ** np.minimum(0.6 + nu * nu / 4, 300), 1e4)
    constant = -special.betaln(nu / 2, 0.5) - np.log(nu) / 2 - np.log(spread)
    terms = constant - (nu + 1) / 2 * np.log1p(((x - loc) / spread) ** 2 / nu)
    # On the way to the unbounded spike at one observation, the scale never settles.
    has_settled = (abs(spread / before[0] - 1) < 1e-4) & (spread > 1e-6 * gaps[..., 1:2])
    is_regular = (has_settled | (nu > 3)) & (nu > 1.5 / (n - 1)) | (scale is not None)
    return np.where(is_regular[..., 0], terms.sum(2, where=used), -np.inf).max(1)


def gev(x):
    """With an end of the range held, the logs of the distances from it are Gumbel.

    So the profile runs over that end: from just below the data, through infinity, to just above.
    """
    used, n = ~np.isnan(x), (~np.isnan(x)).sum(1)
    least, most = np.nanmin(x, 1, keepdims=True), np.nanmax(x, 1, keepdims=True)
    z, gaps = np.where(used, (x - least) / (most - least), 0.5), np.exp(np.arange(-14, 6, 0.25))
    heights, shapes = [], []
    for side, gap in [*((1, gap) for gap in gaps), *((-1, gap) for gap in gaps[::-1])]:
        distance = gap + (z if side > 0 else 1 - z)
        y = side * np.log(distance)
        y -= y.mean(1, where=used, keepdims=True)
        rate = 1.3 / y.std(1, where=used, keepdims=True)
        for _ in range(5):
            weights = used * np.exp(-rate * y)
            total = weights.sum(1, keepdims=True)
            first, second = ((weights * y**k).sum(1, keepdims=True) / total for k in (1, 2))
            height = n * (np.log(n * (rate / total / (most - least))[:, 0]) - 1)
            rate = rate * np.clip(
                1 + (1 + rate * first) / (1 + rate**2 * (second - first**2)), 0.5, 2
            )
        heights.append(height - np.log(distance).sum(1, where=used))
        shapes.append(side / rate[:, 0])
    heights, shapes = np.array(heights), np.array(shapes)[1:-1]
    is_peak = (heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])
    is_regular = (shapes > -0.999) & (shapes < np.minimum(n - 1, 3.5 + n / 8))
    return np.where(is_peak & is_regular, heights[1:-1], -np.inf).max(0)


def evolve(height, centre, rng, members=10, generations=30):
    """Differential evolution from points far and wide of `centre`, of shape (datasets, size)."""
    points = centre + rng.normal(0, 2, (members, *centre.shape))
    heights = np.nan_to_num(height(points), nan=-np.inf)
    for _ in range(generations):
        best = np.take_along_axis(points, heights.argmax(0)[None, :, None], 0)
        order = rng.permutation(members)
        strides = rng.uniform(0.3, 1, (members, 1, 1)) * (points[order] - points[np.roll(order, 1)])
        trials = points + 0.7 * (best - points) + strides
        reached = height(trials)
        is_higher = reached > heights
        points[is_higher], heights[is_higher] = trials[is_higher], reached[is_higher]
    return heights.max(0)
