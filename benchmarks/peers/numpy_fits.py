"""NumPy fits of a table with one dataset per row, with analytic derivatives."""

import numpy as np
from scipy.special import digamma, gammaln, xlog1py, xlogy

LOG_2PI = np.log(2 * np.pi)
TOLERANCE = 3e-9


def dot(a, b):
    return np.einsum("ij,ij->i", a, b)


def total(a):
    return np.einsum("ij->i", a)


def trigamma(x):
    """Ten times faster than SciPy's polygamma."""
    head = sum(1 / (x + j) ** 2 for j in range(8))
    r = 1 / (x + 8)
    s = r * r
    return (
        head
        + r
        + s / 2
        + r * s * (1 / 6 + s * (-1 / 30 + s * (1 / 42 + s * (-1 / 30 + s * 5 / 66))))
    )


def normal(x):
    n = x.shape[1]
    mu = total(x) / n
    d = x - mu[:, None]
    sigma = np.sqrt(dot(d, d) / n)
    return (
        mu,
        sigma,
        sigma / n**0.5,
        sigma / (2 * n) ** 0.5,
        -n * (np.log(sigma) + (1 + LOG_2PI) / 2),
    )


def log_normal(x):
    *rest, loglik = normal(np.log(x))
    return *rest, loglik - x.shape[1] * rest[0]


def laplace(x):
    n = x.shape[1]
    ordered = np.sort(x, 1)
    loc = (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2
    scale = (total(ordered[:, (n + 1) // 2 :]) - total(ordered[:, : n // 2])) / n
    return loc, scale, scale / n**0.5, scale / n**0.5, -n * (np.log(2 * scale) + 1)


def exponential(x):
    n = x.shape[1]
    rate = n / total(x)
    return rate, rate / n**0.5, n * (np.log(rate) - 1)


def _coin(successes, failures, constant=0):
    p = successes / (successes + failures)
    loglik = xlogy(successes, p) + xlog1py(failures, -p) + constant
    return p, np.sqrt(p * (1 - p) / (successes + failures)), loglik


def bernoulli(x):
    successes = total(x)
    return _coin(successes, x.shape[1] - successes)


def geometric(x):
    return _coin(x.shape[1], total(x))


def _log_factorials(x):
    return gammaln(np.arange(x.max() + 1) + 1)[x]


def _log_choose(x, trials):
    table = gammaln(np.arange(trials + 1) + 1)
    return (table[-1] - table - table[::-1])[x]


def binomial(x, trials):
    successes = total(x)
    return _coin(successes, trials * x.shape[1] - successes, total(_log_choose(x, trials)))


def poisson(x):
    n, events = x.shape[1], total(x)
    rate = events / n
    return rate, np.sqrt(rate / n), xlogy(events, rate) - events - total(_log_factorials(x))


def _shares(counts, constant=0):
    trials = total(counts)[:, None]
    p = counts / trials
    return p, np.sqrt(p * (1 - p) / trials), total(xlogy(counts, p)) + constant


def _histogram(x, bins):
    flat = (x + bins * np.arange(len(x))[:, None]).ravel()
    return np.bincount(flat, minlength=bins * len(x)).reshape(-1, bins)


def categorical(x, categories):
    return _shares(_histogram(x, categories))


def _log_arrangements(x):
    return total(_log_factorials(np.einsum("ijk->ij", x))) - np.einsum("ijk->i", _log_factorials(x))


def multinomial(x):
    return _shares(np.einsum("ijk->ik", x), _log_arrangements(x))


def gamma(x):
    n = x.shape[1]
    mean, mean_log = total(x) / n, total(np.log(x)) / n
    s = np.log(mean) - mean_log
    a = (3 - s + np.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
    for _ in range(3):
        a = 1 / (1 / a + (np.log(a) - digamma(a) - s) / (a * (1 - a * trigamma(a))))
    rate, psi1 = a / mean, trigamma(a)
    det = n * (a * psi1 - 1)
    loglik = n * (a * np.log(rate) - gammaln(a) + (a - 1) * mean_log - a)
    return a, rate, np.sqrt(a / det), rate * np.sqrt(psi1 / det), loglik


def inverse_gamma(x):
    a, scale, *stderr, loglik = gamma(1 / x)
    return a, scale, *stderr, loglik + 2 * x.shape[1] * (digamma(a) - np.log(scale))


def _rank_one_newton(alpha, derivatives):
    """Newton's method where the information is diag(q) − z 11ᵀ, by Sherman–Morrison."""
    for _ in range(50):
        gradient, q, z = derivatives(alpha)
        c = (1 / (1 / z - total(1 / q)))[:, None]
        step = (gradient + c * total(gradient / q)[:, None]) / q
        alpha = np.maximum(alpha + step, alpha / 4)
        if np.abs(step / alpha).max() < TOLERANCE:
            break
    return alpha, np.sqrt(1 / q + c / q**2)


def _dirichlet(mean, mean_log, n):
    def derivatives(alpha):
        size = total(alpha)
        return digamma(size)[:, None] - digamma(alpha) + mean_log, trigamma(alpha), trigamma(size)

    size = (mean.shape[1] - 1) / 2 / dot(mean, np.log(mean) - mean_log)
    alpha, spread = _rank_one_newton(size[:, None] * mean, derivatives)
    loglik = gammaln(total(alpha)) - total(gammaln(alpha)) + dot(alpha - 1, mean_log)
    return alpha, spread / n**0.5, n * loglik


def dirichlet(x):
    n = x.shape[1]
    return _dirichlet(np.einsum("ijk->ik", x) / n, np.einsum("ijk->ik", np.log(x)) / n, n)


def beta(x):
    n = x.shape[1]
    mean, logs = total(x) / n, np.stack([total(np.log(x)), total(np.log(1 - x))], 1) / n
    alpha, stderr, loglik = _dirichlet(np.stack([mean, 1 - mean], 1), logs, n)
    return *alpha.T, *stderr.T, loglik


def _exceedances(x, bins):
    """How many of each row's counts exceed 0, 1, 2, ..."""
    return x.shape[1] - np.cumsum(_histogram(x, bins + 1)[:, :-1], 1, dtype=float)


def negative_binomial(x):
    n, j = x.shape[1], np.arange(x.max())
    over, mu = _exceedances(x, len(j)), total(x) / n
    size = mu**2 / (dot(x, x) / n - mu**2 - mu)
    for _ in range(50):
        terms = over / (size[:, None] + j)
        information = total(terms / (size[:, None] + j)) - n * mu / (size * (size + mu))
        step = (total(terms) - n * np.log1p(mu / size)) / information
        size = np.maximum(size + step, size / 4)
        if np.abs(step / size).max() < TOLERANCE:
            break
    loglik = dot(over, np.log((size[:, None] + j) / (j + 1)))
    loglik -= n * (size * np.log1p(mu / size) - mu * np.log(mu / (size + mu)))
    return mu, size, np.sqrt((mu + mu**2 / size) / n), information**-0.5, loglik


def dirichlet_multinomial(x):
    n, trials = x.shape[1], x[0, 0].sum()
    j = np.arange(trials)
    over = np.stack([_exceedances(x[..., k], trials) for k in range(x.shape[2])], 1)
    shares = over.sum(2) / (n * trials)
    correlation = (total(2 * (over @ j) / shares) / (n * trials * (trials - 1)) - 1) / (
        x.shape[2] - 1
    )

    def derivatives(alpha):
        each, whole = 1 / (alpha[..., None] + j), 1 / (total(alpha)[:, None] + j)
        gradient = np.einsum("ikj,ikj->ik", over, each) - n * total(whole)[:, None]
        return gradient, np.einsum("ikj,ikj,ikj->ik", over, each, each), n * dot(whole, whole)

    alpha, stderr = _rank_one_newton(shares * (1 / correlation - 1)[:, None], derivatives)
    loglik = np.einsum("ikj,ikj->i", over, np.log((alpha[..., None] + j) / (j + 1)))
    return alpha, stderr, loglik - n * total(np.log((total(alpha)[:, None] + j) / (j + 1)))


def beta_binomial(x, trials):
    alpha, stderr, loglik = dirichlet_multinomial(np.stack([x, trials - x], -1))
    return *alpha.T, *stderr.T, loglik


def _extreme_value(y):
    """Halley steps on the rate of the density rate · exp(z − eᶻ), with the offset profiled out."""
    n = y.shape[1]
    centre = total(y) / n
    y = y - centre[:, None]
    y2 = y * y
    y3, e = y2 * y, np.empty_like(y)
    rate = np.pi / np.sqrt(6 * total(y2) / n)
    for _ in range(20):
        np.exp(np.multiply(y, rate[:, None], out=e), out=e)
        s = total(e)
        m1, m2, m3 = dot(e, y) / s, dot(e, y2) / s, dot(e, y3) / s
        score, slope = m1 - 1 / rate, m2 - m1**2 + 1 / rate**2
        step = score / (slope - score * (m3 - 3 * m1 * m2 + 2 * m1**3 - 2 / rate**3) / (2 * slope))
        if np.abs(step / rate).max() < TOLERANCE:
            break
        rate = rate - step
    offset = np.log(s / n) / rate
    offset_variance = (1 + (m1 - offset) ** 2 / slope) / (n * rate**2)
    loglik = n * (np.log(rate) - rate * offset - 1)
    return rate, offset + centre, (n * slope) ** -0.5, offset_variance**0.5, loglik, centre


def weibull(x):
    shape, offset, shape_se, offset_se, loglik, centre = _extreme_value(np.log(x))
    return shape, np.exp(offset), shape_se, np.exp(offset) * offset_se, loglik - x.shape[1] * centre


def gumbel(x):
    rate, offset, rate_se, offset_se, loglik, _ = _extreme_value(-x)
    return -offset, 1 / rate, offset_se, rate_se / rate**2, loglik


def _location_scale(x, loc, scale, slopes, log_density):
    """Newton in (loc, log scale). `slopes(z)` gives minus the log density's two derivatives."""
    n = x.shape[1]
    for _ in range(50):
        z = (x - loc[:, None]) * (1 / scale)[:, None]
        first, second = slopes(z)
        g0, g1, second_z = total(first), dot(first, z) - n, second * z
        a, b, c = total(second), total(second_z) + g0, dot(second_z, z) + g1 + n
        det = a * c - b * b
        step0, step1 = (c * g0 - b * g1) / det, (a * g1 - b * g0) / det
        if max(np.abs(step0).max(), np.abs(step1).max()) < TOLERANCE:
            break
        loc, scale = loc + scale * step0.clip(-0.5, 0.5), scale * np.exp(step1.clip(-0.5, 0.5))
    loglik = total(log_density(z)) - n * np.log(scale)
    return loc, scale, scale * np.sqrt(c / det), scale * np.sqrt(a / det), loglik


def logistic(x):
    def slopes(z):
        t = np.tanh(z / 2)
        return t, (1 - t * t) / 2

    loc = total(x) / x.shape[1]
    scale = total(np.abs(x - loc[:, None])) / (x.shape[1] * np.log(4))
    return _location_scale(x, loc, scale, slopes, lambda z: z - 2 * np.log1p(np.exp(z)))


def _quartile_start(x):
    low, middle, high = np.sort(x, 1)[:, np.array([1, 2, 3]) * x.shape[1] // 4].T
    return middle, (high - low) / 2


def cauchy(x):
    def slopes(z):
        w = 2 / (1 + z * z)
        return w * z, w * (w - 1)

    return _location_scale(x, *_quartile_start(x), slopes, lambda z: -np.log(np.pi * (1 + z * z)))


def _three_parameters(x, loc, scale, shape, terms):
    """Newton in (loc, log scale, shape), halving a step that lowers the likelihood.

    `terms(z, shape)` gives the log density's sum, its derivatives in z (zz, z-shape) for each
    observation, and the sums of those in shape.
    """
    n = x.shape[1]
    point, active = np.stack([loc, np.log(scale), shape], 1), np.arange(len(x))
    step, best, information = (
        np.zeros_like(point),
        np.full(len(x), -np.inf),
        np.empty((len(x), 3, 3)),
    )
    while len(active):
        trial = point[active] + step[active]
        inverse = np.exp(-trial[:, 1])
        z = (x[active] - trial[:, :1]) * inverse[:, None]
        value, dz, dzz, dzs, ds, dss = terms(z, trial[:, 2:])
        value, g0, g1, dzz_z = value - n * trial[:, 1], total(dz), dot(dz, z), dzz * z
        h01, h02, h12 = (total(dzz_z) + g0) * inverse, -total(dzs) * inverse, -dot(dzs, z)
        rows = [total(dzz) * inverse**2, h01, h02, h01, dot(dzz_z, z) + g1, h12, h02, h12, dss]
        better = value >= best[active] - 1e-10
        moved, gradient = active[better], np.stack([-g0 * inverse, -g1 - n, ds], 1)[better]
        point[moved], best[moved] = trial[better], value[better]
        information[moved] = -np.stack(rows, 1)[better].reshape(-1, 3, 3)
        step[active] /= 2
        newton = np.linalg.solve(information[moved], gradient[..., None])[..., 0]
        newton *= np.sign(dot(newton, gradient))[:, None]
        step[moved] = newton / np.maximum(np.abs(newton).max(1, keepdims=True), 1)
        active = active[np.abs(step[active]).max(1) > TOLERANCE / 3]
    stderr = np.sqrt(np.einsum("ijj->ji", np.linalg.inv(information)))
    scale = np.exp(point[:, 1])
    return (point[:, 0], scale, point[:, 2]), (stderr[0], scale * stderr[1], stderr[2]), best


def student_t(x):
    n = x.shape[1]

    def terms(z, log_df):
        df = np.exp(log_df)
        v, w = df[:, 0], 1 / (df + z * z)
        logs, sum_w, sum_ww, zw = -total(np.log(w)), total(w), dot(w, w), z * w
        value = n * (gammaln((v + 1) / 2) - gammaln(v / 2) + v / 2 * np.log(v) - np.log(np.pi) / 2)
        first = (
            n / 2 * (digamma((v + 1) / 2) - digamma(v / 2) + np.log(v) + 1)
            - logs / 2
            - (v + 1) / 2 * sum_w
        )
        second = (
            n / 4 * (trigamma((v + 1) / 2) - trigamma(v / 2) + 2 / v) - sum_w + (v + 1) / 2 * sum_ww
        )
        dzz, dzs = (df + 1) * (2 * zw * zw - w), df * zw * ((df + 1) * w - 1)
        return (
            value - (v + 1) / 2 * logs,
            -(df + 1) * zw,
            dzz,
            dzs,
            v * first,
            v * v * second + v * first,
        )

    loc, spread = _quartile_start(x)
    (loc, scale, log_df), stderr, loglik = _three_parameters(
        x, loc, spread / 0.77, np.full(len(x), 1.0), terms
    )
    return np.exp(log_df), loc, scale, np.exp(log_df) * stderr[2], *stderr[:2], loglik


def gev(x):
    def terms(z, shape):
        u = 1 / (1 + shape * z)
        y = np.log1p(shape * z) / shape
        e, zu = np.exp(-y), z * u
        pull, ys = e - 1 - shape, (zu - y) / shape
        yss, bend = -(zu * zu + 2 * ys) / shape, e * ys + 1
        dzz, dzs = -u * u * (e + shape * pull), -u * (bend + pull * zu)
        value = -(1 + shape[:, 0]) * total(y) - total(e)
        return (
            value,
            pull * u,
            dzz,
            dzs,
            dot(pull, ys) - total(y),
            dot(pull, yss) - dot(bend + 1, ys),
        )

    loc, spread = _quartile_start(x)
    params, stderr, loglik = _three_parameters(
        x, loc - 0.45 * spread, spread / 0.8, np.full(len(x), 0.1), terms
    )
    return *params, *stderr, loglik


def normal_with_cauchy_prior(x):
    """The MAP under a standard Cauchy prior on mu, by Newton steps with sigma profiled out."""
    n = x.shape[1]
    mean, spread, *_ = normal(x)
    mu = mean
    for _ in range(50):
        d, w = mu - mean, 1 / (1 + mu * mu)
        variance = spread**2 + d * d
        information = n / variance * (1 - 2 * d * d / variance) + 2 * w * (2 * w - 1)
        step = (n * d / variance + 2 * mu * w) / information
        mu = mu - step
        if np.abs(step).max() < TOLERANCE / 10:
            break
    sigma_variance = variance / (2 * n) + d * d / (variance * information)
    loglik = -n / 2 * (np.log(variance) + 1 + LOG_2PI)
    return mu, np.sqrt(variance), information**-0.5, np.sqrt(sigma_variance), loglik


def weibull_with_priors(x):
    """The MAP under shape ~ LogNormal(0, 1) and scale ~ Gamma(2, 0.5), by Newton on their logs."""
    n, y = x.shape[1], np.log(x)
    centre = total(y) / n
    y -= centre[:, None]
    y2, e = y * y, np.empty_like(y)
    k = np.pi / np.sqrt(6 * total(y2) / n)
    offset = None
    for _ in range(30):
        np.exp(np.multiply(y, k[:, None], out=e), out=e)
        s = total(e)
        m1, m2 = dot(e, y) / s, dot(e, y2) / s
        offset = np.log(s / n) / k if offset is None else offset
        hazard, scale = s * np.exp(-k * offset), np.exp(offset + centre)
        z1, z2 = k * (m1 - offset), k * k * (m2 - 2 * m1 * offset + offset**2)
        g0, g1 = n - n * k * offset - hazard * z1 - 1 - np.log(k), k * (hazard - n) + 1 - scale / 2
        a = n * k * offset + hazard * (z1 + z2) + 1
        b, c = k * (n - hazard * (1 + z1)), k * k * hazard + scale / 2
        det = a * c - b * b
        step0, step1 = (c * g0 - b * g1) / det, (a * g1 - b * g0) / det
        if max(np.abs(step0).max(), np.abs(step1).max()) < TOLERANCE:
            break
        k, offset = k * np.exp(step0), offset + step1
    loglik = n * (np.log(k) - k * offset - centre) - hazard
    return k, scale, k * np.sqrt(c / det), scale * np.sqrt(a / det), loglik
