"""Posteriors by brute force on a dense grid, with NumPy and SciPy alone."""

import numpy as np
from scipy import interpolate, special


def line(centre, width, reach, count=100_000):
    """Cell edges on the real line: even within `width` of the centre, geometric out to `reach`."""
    return centre + width * np.sinh(np.linspace(-1, 1, count + 1) * np.arcsinh(reach / width))


class Dense:
    """The midpoint rule on cells with the given edges, by parameter name."""

    def __init__(self, log_density, **edges):
        self.edges = edges
        self.points = {name: (x[1:] + x[:-1]) / 2 for name, x in edges.items()}
        volumes = sum(np.ix_(*(np.log(np.diff(x)) for x in edges.values())))
        with np.errstate(all="ignore"):
            logs = log_density(*np.ix_(*self.points.values())) + volumes
        logs = np.where(np.isnan(logs), -np.inf, logs)
        self.log_evidence = special.logsumexp(logs)
        self.weights = np.exp(logs - self.log_evidence)

    def masses(self, name):
        return self.weights.sum(tuple(i for i, key in enumerate(self.edges) if key != name))

    def mean(self, name):
        return self.masses(name) @ self.points[name]

    def std(self, name):
        return np.sqrt(self.masses(name) @ (self.points[name] - self.mean(name)) ** 2)

    def cdf(self, name, x):
        return np.interp(x, self.edges[name], np.append(0, self.masses(name).cumsum()))

    def quantile(self, name, probability):
        return np.interp(probability, np.append(0, self.masses(name).cumsum()), self.edges[name])

    def hpd(self, name, level):
        below = np.linspace(1e-12, 1 - level - 1e-12, 20_001)
        cumulative, kept = np.unique(np.append(0, self.masses(name).cumsum()).round(13), True)
        smooth = interpolate.PchipInterpolator(cumulative, self.edges[name][kept])
        lower, upper = smooth(below), smooth(below + level)
        return lower[np.argmin(upper - lower)], upper[np.argmin(upper - lower)]

    def expect(self, function):
        with np.errstate(all="ignore"):
            values = function(*np.ix_(*self.points.values()))
        return np.sum(self.weights * np.where(self.weights > 0, values, 0))

    def check(self, post, index=(), moments=True):
        """The promised accuracy. With no moments, half the central 68% stands in for the sd."""
        assert post.status[index] == 0
        np.testing.assert_allclose(post.log_evidence[index], self.log_evidence, 0, 1e-4)
        for name in self.edges:
            sd = self.std(name) if moments else np.ptp(self.quantile(name, [0.16, 0.84])) / 2
            limits = [limit[index] for limit in post.interval()[name]]
            np.testing.assert_allclose(limits, self.quantile(name, [0.025, 0.975]), 0, 0.002 * sd)
            if moments:
                found = post.mean()[name][index], post.std()[name][index]
                np.testing.assert_allclose(found, [self.mean(name), sd], 0, 0.001 * sd)
