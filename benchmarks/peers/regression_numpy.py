"""Regressions of many datasets in NumPy. Each returns coef, its stderr and the log-likelihood."""

import numpy as np
from scipy import special

LOG_2PI = np.log(2 * np.pi)
TOLERANCE = 1e-15
"""Of the Newton decrement, as in estimax."""


class SharedDesign:
    def __init__(self, X):
        self.X, self.Xt, self.inverse = X, np.ascontiguousarray(X.T), np.linalg.pinv(X).T.copy()
        first, second = np.tril_indices(X.shape[1])
        self.pairs = X[:, first] * X[:, second]
        self.places = np.zeros((X.shape[1],) * 2, int)
        self.places[first, second] = self.places[second, first] = np.arange(len(first))

    def predict(self, coef):
        return coef @ self.Xt

    def project(self, values):
        return values @ self.X

    def gram(self, weights):
        return (weights @ self.pairs)[:, self.places]

    def regress(self, values):
        return values @ self.inverse


class OwnDesigns:
    def __init__(self, X):
        self.X, self.Xt = X, np.ascontiguousarray(X.transpose(0, 2, 1))

    def predict(self, coef):
        return (coef[:, None] @ self.Xt)[:, 0]

    def project(self, values):
        return (self.Xt @ values[..., None])[..., 0]

    def gram(self, weights):
        return (self.Xt * weights[:, None]) @ self.X

    def regress(self, values):
        return np.linalg.solve(self.Xt @ self.X, self.project(values)[..., None])[..., 0]


def newton(derivatives, position):
    """The peak and its standard errors, from `derivatives` → (gradient, information)."""
    for _ in range(100):
        gradient, information = derivatives(position)
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        position = position + step
        if np.abs(np.einsum("ij,ij->i", step, gradient)).max() < TOLERANCE:
            break
    return position, np.sqrt(np.einsum("ijj->ij", np.linalg.inv(information)))


def _glm(design, start, slope_and_weight):
    def derivatives(coef):
        slope, weight = slope_and_weight(design.predict(coef))
        return design.project(slope), design.gram(weight)

    coef, stderr = newton(derivatives, design.regress(start))
    return coef, stderr, design.predict(coef)


def linear(design, y):
    coef = design.regress(y)
    residuals = y - design.predict(coef)
    variance = np.einsum("ij,ij->i", residuals, residuals) / y.shape[1]
    unit = np.einsum("ijj->ij", np.linalg.inv(design.gram(np.ones((1, y.shape[1])))))
    loglik = -0.5 * y.shape[1] * (np.log(variance) + 1 + LOG_2PI)
    return coef, np.sqrt(variance[:, None] * unit), loglik


def logistic(design, y, trials=None):
    def slope_and_weight(eta):
        p = np.exp(np.negative(eta, out=eta), out=eta)
        p += 1
        np.reciprocal(p, out=p)
        mean = p if trials is None else trials * p
        return y - mean, mean - mean * p

    start = 4 * y - 2 if trials is None else np.log((y + 0.5) / (trials - y + 0.5))
    coef, stderr, eta = _glm(design, start, slope_and_weight)
    loglik = np.einsum("ij,ij->i", y, eta) - (trials or 1) * np.log1p(np.exp(eta)).sum(1)
    if trials is not None:
        loglik += np.log(special.comb(trials, np.arange(trials + 1)))[y.astype(int)].sum(1)
    return coef, stderr, loglik


def probit(design, y):
    sign = 2 * y - 1

    def slope_and_weight(eta):
        z = sign * eta
        ratio = np.exp(-0.5 * (z * z + LOG_2PI)) / special.ndtr(z)
        return sign * ratio, ratio * (ratio + z)

    coef, stderr, eta = _glm(design, 1.25 * sign, slope_and_weight)
    return coef, stderr, np.log(special.ndtr(sign * eta)).sum(1)


def log_factorials(y):
    return special.gammaln(np.arange(1, y.max() + 2))[y.astype(int)].sum(1)


def poisson(design, y):
    def slope_and_weight(eta):
        mean = np.exp(eta, out=eta)
        return y - mean, mean

    coef, stderr, eta = _glm(design, np.log(y + 0.5), slope_and_weight)
    return coef, stderr, (y * eta - np.exp(eta)).sum(1) - log_factorials(y)


def gamma(design, y):
    def slope_and_weight(eta):
        ratio = y * np.exp(-eta)
        return ratio - 1, ratio

    log_y = np.log(y)
    coef, stderr, eta = _glm(design, log_y, slope_and_weight)
    gap = (eta - log_y).mean(1)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        score = np.log(shape) - special.digamma(shape) - gap
        shape -= score / (1 / shape - special.zeta(2, shape))
    each = shape * (np.log(shape) - 1 - gap) - special.gammaln(shape)
    return coef, stderr / np.sqrt(shape)[:, None], y.shape[1] * each - log_y.sum(1)


def negative_binomial(design, y):
    """The gamma functions become sums over the number of counts above each level."""
    levels, rows = np.arange(int(y.max()) + 1), np.arange(len(y))[:, None]
    cells = (rows * len(levels) + y.astype(int)).ravel()
    counts = np.bincount(cells, minlength=len(y) * len(levels)).reshape(len(y), -1)
    above = y.shape[1] - counts.cumsum(1)

    def derivatives(position):
        mean, size = np.exp(design.predict(position[:, :-1])), np.exp(position[:, -1:])
        share, rising = size / (size + mean), size / (size + levels)
        slope, total = (y - mean) * share, (y + size) * share * (1 - share)
        first = (above * rising).sum(1) + (size * np.log(share) - slope).sum(1)
        second = first - (above * rising**2).sum(1) + (size * (1 - share) + slope * share).sum(1)
        information = np.empty((len(y), *position.shape[1:] * 2))
        information[:, :-1, :-1], information[:, -1, -1] = design.gram(total), np.abs(second)
        information[:, -1, :-1] = information[:, :-1, -1] = -design.project(slope * (1 - share))
        return np.column_stack([design.project(slope), first]), information

    coef = design.regress(np.log(y + 0.5))
    mean = np.exp(design.predict(coef))
    shortfall = y.sum(1) / mean.sum(1)
    coef[:, 0] += np.log(shortfall)
    mean *= shortfall[:, None]
    size = (mean**2).sum(1) / np.maximum(((y - mean) ** 2 - y).sum(1), 1)
    position, stderr = newton(derivatives, np.column_stack([coef, np.log(size)]))
    eta, size = design.predict(position[:, :-1]), np.exp(position[:, -1:])
    loglik = (y * eta + size * np.log(size) - (y + size) * np.log(size + np.exp(eta))).sum(1)
    loglik += (above * np.log(size + levels)).sum(1) - log_factorials(y)
    return position[:, :-1], stderr[:, :-1], loglik


def michaelis_menten(x, y):
    """Returns (vmax, km), their standard errors and the log-likelihood."""

    def residuals(position):
        share = x / (position[:, 1:] + x)
        return share, y - position[:, :1] * share

    def derivatives(position):
        vmax, (share, r) = position[:, 0], residuals(position)
        bend = share * share / x
        a, b = (r * share).sum(1), (r * bend).sum(1)
        mixed = b - vmax * (share * bend).sum(1)
        second = vmax * (vmax * (bend * bend).sum(1) - 2 * (r * bend * share / x).sum(1))
        information = np.array([[(share * share).sum(1), mixed], [mixed, second]])
        return np.column_stack([a, -vmax * b]), information.transpose(2, 0, 1)

    position, stderr = newton(derivatives, np.tile([10.0, 2.0], (len(y), 1)))
    variance = (residuals(position)[1] ** 2).mean(1)
    loglik = -0.5 * y.shape[1] * (np.log(variance) + 1 + LOG_2PI)
    return position, stderr * np.sqrt(variance)[:, None], loglik
