"""Logistic and linear regressions in parallel Numba, for designs of shape (1 or batch, n, k)."""

import numba
import numpy as np

from benchmarks.peers.regression_numpy import LOG_2PI, TOLERANCE

_inner = numba.njit(fastmath=True, error_model="numpy")
_outer = numba.njit(parallel=True, fastmath=True, error_model="numpy")
_CHUNK = 64


@_inner
def _dot(a, b):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_inner
def _newton_step(columns, slope, weight, coef, root, scratch):
    """Moves `coef`, leaves the inverse Cholesky factor in `root`, and returns the decrement."""
    k, decrement = len(coef), 0.0
    for a in range(k):
        for i in range(len(weight)):
            scratch[i] = columns[a, i] * weight[i]
        for b in range(a + 1):
            root[a, b] = _dot(scratch, columns[b])
    for a in range(k):
        for b in range(a + 1):
            rest = root[a, b]
            for c in range(b):
                rest -= root[a, c] * root[b, c]
            root[a, b] = 1 / np.sqrt(rest) if a == b else rest * root[b, b]
    for a in range(k):
        for b in range(a):
            rest = 0.0
            for c in range(b, a):
                rest -= root[a, c] * root[c, b]
            root[a, b] = rest * root[a, a]
        scratch[a] = _dot(columns[a], slope)
    for a in range(k):
        pull = 0.0
        for b in range(a + 1):
            pull += root[a, b] * scratch[b]
        decrement += pull * pull
        for b in range(a + 1):
            coef[b] += root[a, b] * pull
    return decrement


@_inner
def _predict(columns, coef, eta):
    eta[:] = 0.0
    for a in range(len(coef)):
        for i in range(len(eta)):
            eta[i] += coef[a] * columns[a, i]


@_outer
def fit(X, y, is_logistic):
    (size, n), k = y.shape, X.shape[2]
    coef, stderr, loglik = np.zeros((size, k)), np.zeros((size, k)), np.zeros(size)
    for chunk in numba.prange(-(-size // _CHUNK)):
        columns, root = X[0].T.copy(), np.zeros((k, k))
        eta, slope, weight, scratch = np.empty(n), np.empty(n), np.ones(n), np.empty(n)
        for d in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, size)):
            if len(X) > 1:
                for i in range(n):
                    for a in range(k):
                        columns[a, i] = X[d, i, a]
            variance, total = 1.0, 0.0
            if is_logistic:
                for i in range(n):
                    slope[i], weight[i] = y[d, i] - 0.5, 0.25
                while _newton_step(columns, slope, weight, coef[d], root, scratch) > TOLERANCE:
                    _predict(columns, coef[d], eta)
                    for i in range(n):
                        p = 1 / (1 + np.exp(-eta[i]))
                        slope[i], weight[i] = y[d, i] - p, p * (1 - p)
                for i in range(n):
                    total += np.log(1 - abs(slope[i]))
            else:
                _newton_step(columns, y[d], weight, coef[d], root, scratch)
                _predict(columns, coef[d], eta)
                for i in range(n):
                    total += (y[d, i] - eta[i]) ** 2
                variance = total / n
                total = -0.5 * n * (np.log(variance) + 1 + LOG_2PI)
            loglik[d] = total
            for b in range(k):
                total = 0.0
                for a in range(b, k):
                    total += root[a, b] ** 2
                stderr[d, b] = np.sqrt(variance * total)
    return coef, stderr, loglik
