"""Compare a function and its derivatives with mpmath."""

import jax
import mpmath
import numpy as np

COUNT = 2000
"""The length that arrays share, so that a costly function compiles once."""


def at_rows(function, rows):
    """A function at a few rows of arguments, padded to the shared length."""
    padded = [np.resize(column, COUNT) for column in np.array(rows, dtype=float).T]
    return np.asarray(function(*padded))[: len(rows)]


def precisely(function, *columns, orders=None, digits=80):
    """An mpmath function, or its derivative of the given orders, at each row of the columns."""

    def at(row):
        point = [mpmath.mpf(float(value)) for value in row]
        return mpmath.diff(function, point, orders) if orders else function(*point)

    with mpmath.workdps(digits):
        return np.array(
            [float(at(row)) for row in zip(*np.broadcast_arrays(*columns), strict=True)]
        )


def derivatives(function, x, order):
    """A function of one argument and its derivatives up to an order, by nested `jvp`."""

    def deepen(lower):
        def higher(x):
            values, slopes = jax.jvp(lower, [x], [jax.numpy.ones_like(x)])
            return [*values, slopes[-1]]

        return higher

    def ladder(x):
        return [function(x)]

    for _ in range(order):
        ladder = deepen(ladder)
    return jax.jit(ladder)(x)


def gradient_and_hessian(function, *columns):
    """Both at each row of the columns, by forward mode over `jax.grad`."""

    def gradient_twice(point):
        gradient = jax.grad(lambda point: function(*point))(point)
        return gradient, gradient

    points = np.column_stack(columns)
    hessian, gradient = jax.jit(jax.vmap(jax.jacfwd(gradient_twice, has_aux=True)))(points)
    return np.asarray(gradient), np.asarray(hessian)


def assert_derivatives(function, reference, rows, rtol, digits=80):
    """Check every first and second derivative at each row of arguments."""
    columns = np.array(rows, dtype=float).T
    gradient, hessian = gradient_and_hessian(function, *columns)
    unit = np.eye(len(columns), dtype=int)

    def check(actual, orders):
        expected = precisely(reference, *columns, orders=orders.tolist(), digits=digits)
        np.testing.assert_allclose(actual, expected, rtol, atol=1e-45, err_msg=f"orders {orders}")

    for i in range(len(columns)):
        check(gradient[:, i], unit[i])
        for j in range(i + 1):
            check(hessian[:, i, j], unit[i] + unit[j])
    np.testing.assert_allclose(hessian, hessian.swapaxes(1, 2), rtol, atol=1e-45)
