"""Parallel Numba fits, for the families where a compiled loop can beat NumPy's vector maths."""

import math

import numba
import numpy as np

LOG_2PI = math.log(2 * math.pi)
TOLERANCE = 3e-9
inline = numba.njit(fastmath=True, error_model="numpy", inline="always")


def over_rows(outputs):
    """From the fit of one dataset, given a table of log factorials, to the fit of all."""

    def decorate(fit):
        fit = inline(fit)

        @numba.njit(parallel=True, fastmath=True, error_model="numpy")
        def run(x, table, result):
            for i in numba.prange(len(x)):
                values = fit(x[i], table)
                for j in range(outputs):
                    result[j, i] = values[j]
            return result

        table = np.array([math.lgamma(k + 1) for k in range(4096)])
        return lambda x, trials=4095: run(x, table[: trials + 1], np.empty((outputs, len(x))))

    return decorate


@inline
def polygammas(x):
    """ψ(x) and ψ′(x)."""
    psi = psi1 = 0.0
    while x < 8:
        psi, psi1, x = psi - 1 / x, psi1 + 1 / (x * x), x + 1
    r = 1 / x
    s = r * r
    psi += (
        math.log(x) - r / 2 - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    )
    return psi, psi1 + r + s / 2 + r * s * (
        1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66)))
    )


@inline
def total(x):
    result = x[0] * 0
    for i in range(len(x)):
        result += x[i]
    return result


@inline
def sum_of_logs(x, a, b, c):
    """Σ log(a + b·x + c·x²), with one logarithm for every 32 values: unsafe at extreme scales."""
    result = 0.0
    for start in range(0, len(x), 32):
        product, part = 1.0, x[start : start + 32]
        for i in range(len(part)):
            product *= a + part[i] * (b + c * part[i])
        result += math.log(product)
    return result


@inline
def moments(x):
    mean, squares = total(x) / len(x), 0.0
    for i in range(len(x)):
        squares += (x[i] - mean) ** 2
    return mean, squares / len(x)


@over_rows(5)
def normal(x, _):
    n, (mu, variance) = len(x), moments(x)
    loglik = -n / 2 * (math.log(variance) + 1 + LOG_2PI)
    return mu, math.sqrt(variance), math.sqrt(variance / n), math.sqrt(variance / (2 * n)), loglik


@over_rows(3)
def exponential(x, _):
    rate = len(x) / total(x)
    return rate, rate / math.sqrt(len(x)), len(x) * (math.log(rate) - 1)


@inline
def coin(successes, failures, constant):
    p = successes / (successes + failures)
    loglik = successes * math.log(p) + failures * math.log(1 - p) if 0 < p < 1 else 0.0
    return p, math.sqrt(p * (1 - p) / (successes + failures)), loglik + constant


@over_rows(3)
def bernoulli(x, _):
    successes = total(x)
    return coin(successes, len(x) - successes, 0.0)


@over_rows(3)
def geometric(x, _):
    return coin(len(x), total(x), 0.0)


@over_rows(3)
def binomial(x, table):
    trials, constant, successes = len(table) - 1, 0.0, total(x)
    for k in x:
        constant += table[trials] - table[k] - table[trials - k]
    return coin(successes, trials * len(x) - successes, constant)


@over_rows(3)
def poisson(x, table):
    events, constant = total(x), 0.0
    for k in x:
        constant += table[k]
    rate = events / len(x)
    return rate, math.sqrt(rate / len(x)), events * (math.log(rate) - 1) - constant


@over_rows(5)
def gamma(x, _):
    n = len(x)
    mean, mean_log = total(x) / n, sum_of_logs(x, 0.0, 1.0, 0.0) / n
    s = math.log(mean) - mean_log
    a = (3 - s + math.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
    for _step in range(20):
        psi, psi1 = polygammas(a)
        step = (math.log(a) - psi - s) / (1 - a * psi1)
        a /= 1 + step
        if abs(step) < TOLERANCE:
            break
    rate, det = a / mean, n * (a * psi1 - 1)
    loglik = n * (a * math.log(rate) - math.lgamma(a) + (a - 1) * mean_log - a)
    return a, rate, math.sqrt(a / det), rate * math.sqrt(psi1 / det), loglik


@over_rows(5)
def beta(x, _):
    n, (mean, variance) = len(x), moments(x)
    log_x, log_rest = sum_of_logs(x, 0.0, 1.0, 0.0) / n, sum_of_logs(x, 1.0, -1.0, 0.0) / n
    size = mean * (1 - mean) / variance - 1
    a, b = mean * size, (1 - mean) * size
    for _step in range(50):
        (psi_a, p), (psi_b, q), (psi, z) = polygammas(a), polygammas(b), polygammas(a + b)
        g, h, det = psi - psi_a + log_x, psi - psi_b + log_rest, p * q - z * (p + q)
        step_a, step_b = ((q - z) * g + z * h) / det, (z * g + (p - z) * h) / det
        a, b = max(a + step_a, a / 4), max(b + step_b, b / 4)
        if abs(step_a / a) + abs(step_b / b) < TOLERANCE:
            break
    loglik = (
        math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + (a - 1) * log_x + (b - 1) * log_rest
    )
    return a, b, math.sqrt((q - z) / (n * det)), math.sqrt((p - z) / (n * det)), n * loglik


@over_rows(5)
def negative_binomial(x, table):
    n, (mu, variance) = len(x), moments(x)
    over, loglik = np.zeros(x.max() + 1), 0.0
    for k in x:
        over[k] += 1
        loglik -= table[k]
    left = float(n)
    for j in range(len(over)):
        left -= over[j]
        over[j] = left
    size = mu * mu / (variance - mu)
    for _step in range(50):
        score, information = -n * math.log1p(mu / size), -n * mu / (size * (size + mu))
        for j in range(len(over)):
            r = 1 / (size + j)
            score, information = score + over[j] * r, information + over[j] * r * r
        size = max(size + score / information, size / 4)
        if abs(score / information) < TOLERANCE * size:
            break
    for j in range(len(over)):
        loglik += over[j] * math.log(size + j)
    loglik -= n * (size * math.log1p(mu / size) - mu * math.log(mu / (size + mu)))
    return mu, size, math.sqrt((mu + mu * mu / size) / n), 1 / math.sqrt(information), loglik


@over_rows(5)
def weibull(x, _):
    n, y = len(x), np.log(x)
    centre, variance = moments(y)
    k = math.pi / math.sqrt(6 * variance)
    for _step in range(20):
        s = m1 = m2 = m3 = 0.0
        for i in range(n):
            d = y[i] - centre
            e = math.exp(k * d)
            s, m1, m2, m3 = s + e, m1 + e * d, m2 + e * d * d, m3 + e * d * d * d
        m1, m2, m3 = m1 / s, m2 / s, m3 / s
        score, slope = m1 - 1 / k, m2 - m1 * m1 + 1 / k**2
        step = score / (slope - score * (m3 - 3 * m1 * m2 + 2 * m1**3 - 2 / k**3) / (2 * slope))
        if abs(step) < TOLERANCE * k:
            break
        k -= step
    offset = math.log(s / n) / k
    scale, loglik = math.exp(offset + centre), n * (math.log(k) - k * offset - 1 - centre)
    scale_se = scale * math.sqrt((1 + (m1 - offset) ** 2 / slope) / n) / k
    return k, scale, 1 / math.sqrt(n * slope), scale_se, loglik


@over_rows(5)
def cauchy(x, _):
    n = len(x)
    loc, scale = x[0], abs(x[1] - x[2]) + abs(x[0] - x[1])
    for _step in range(200):
        w0 = w1 = ww0 = ww1 = 0.0
        for i in range(n):
            z = (x[i] - loc) * (1 / scale)
            w = 2 / (1 + z * z)
            w0, w1, ww0, ww1 = w0 + w, w1 + w * z, ww0 + w * w, ww1 + w * w * z
        g0, g1, a, b, c = w1, n - w0, ww0 - w0, ww1, 2 * w0 - ww0
        det = a * c - b * b
        step0, step1 = (c * g0 - b * g1) / det, (a * g1 - b * g0) / det
        if det <= 0 or abs(step0) + abs(step1) > 0.5:
            step0, step1 = w1 / w0, math.log((2 * n - w0) / w0) / 2
        if abs(step0) + abs(step1) < TOLERANCE:
            break
        loc, scale = loc + scale * step0, scale * math.exp(step1)
    logs = sum_of_logs(x, 1 + (loc / scale) ** 2, -2 * loc / scale**2, 1 / scale**2)
    loglik = -n * math.log(math.pi * scale) - logs
    return loc, scale, scale * math.sqrt(c / det), scale * math.sqrt(a / det), loglik


@over_rows(5)
def normal_with_cauchy_prior(x, _):
    n, (mean, spread) = len(x), moments(x)
    mu = mean
    for _step in range(50):
        d, w = mu - mean, 1 / (1 + mu * mu)
        variance = spread + d * d
        information = n / variance * (1 - 2 * d * d / variance) + 2 * w * (2 * w - 1)
        step = (n * d / variance + 2 * mu * w) / information
        mu -= step
        if abs(step) < TOLERANCE / 10:
            break
    sigma_se = math.sqrt(variance / (2 * n) + d * d / (variance * information))
    loglik = -n / 2 * (math.log(variance) + 1 + LOG_2PI)
    return mu, math.sqrt(variance), 1 / math.sqrt(information), sigma_se, loglik
