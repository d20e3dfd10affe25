"""From a user's `prior=` argument to a `Prior`."""

from collections.abc import Collection, Mapping
from typing import Any, cast

import numpy as np

from estimax.distributions.base import Distribution
from estimax.distributions.beta import Beta
from estimax.distributions.dirichlet import Dirichlet
from estimax.distributions.inverse_gamma import InverseGamma
from estimax.distributions.multivariate_normal import MultivariateNormal
from estimax.distributions.multivariate_normal_inverse_gamma import MultivariateNormalInverseGamma
from estimax.distributions.normal_inverse_gamma import NormalInverseGamma
from estimax.inference.priors import (
    CoefficientsAndVarianceTerm,
    DistributionTerm,
    FunctionTerm,
    MeanAndVarianceTerm,
    Prior,
    Term,
    VarianceTerm,
)
from estimax.models.base import Model
from estimax.numerics.frozen import FrozenFunction, frozen, like
from estimax.numerics.supports import Support


def parse_prior(
    given: Any, supports: dict[str, Support], fixed: Collection[str] = (), width: int = 1
) -> Prior:
    """Accepts any of these:

    - a dict from parameter name (or "variance", for sigma²) to a distribution or a log density;
    - one distribution, if one parameter is free. InverseGamma on `sigma` means its square;
    - a NormalInverseGamma, for `mu` and `sigma` together;
    - that or its multivariate form, for the `width` elements of `coef` and `sigma` together;
    - a log density of the dict of all parameters;
    - "firth", for a regression.
    """
    free = {name: support for name, support in supports.items() if name not in fixed}
    if isinstance(given, Prior):
        return given
    if isinstance(given, str) and given.strip().lower() == "firth":
        return Prior((), is_firth=True)
    if isinstance(given, NormalInverseGamma) and set(free) == {"mu", "sigma"}:
        return Prior((MeanAndVarianceTerm(("mu", "sigma"), given),))
    if isinstance(given, NormalInverseGamma) and set(free) == {"coef", "sigma"}:
        given = _for_each_coefficient(given, width)
    if isinstance(given, MultivariateNormalInverseGamma) and set(free) == {"coef", "sigma"}:
        return Prior((CoefficientsAndVarianceTerm(("coef", "sigma"), given),))
    if isinstance(given, Distribution):
        if len(free) != 1:
            raise ValueError(
                f"prior: say which of {list(free)} the {type(given).__name__} is for, as in "
                f"prior={{{next(iter(supports))!r}: ...}}, or hold the others with fixed=."
            )
        (name,) = free
        given = {"variance" if name == "sigma" and isinstance(given, InverseGamma) else name: given}
    if isinstance(given, Mapping):
        if "variance" not in supports and {"sigma", "variance"} <= given.keys():
            raise ValueError("prior: give one for 'sigma' or one for 'variance', not both.")
        return Prior(tuple(_term(name, density, free) for name, density in given.items()))
    if callable(given) and not isinstance(given, type):
        return Prior((FunctionTerm(tuple(free), cast(Any, given), is_joint=True),))
    raise TypeError(
        "prior must be a distribution such as Beta(2, 2), a dict of them by parameter name, a "
        f"log-density function or 'firth', not {given!r}."
    )


def prior_for(model: Model, given: Any, fixed: Collection[str]) -> Prior:
    """`parse_prior`, for a model that has been sized. Functions keep the values they now read."""
    width = model.shapes.get("coef", ())
    prior = parse_prior(with_frozen_functions(given), model.supports, fixed, *width)
    params = {name: like(shape) for name, shape in model.shapes.items()}
    for term in prior.terms:
        if isinstance(term, FunctionTerm) and isinstance(term.function, FrozenFunction):
            term.function.pinned(term.argument(params))
    return prior


def with_frozen_functions(given: Any) -> Any:
    """A user's prior, in a form whose functions stay as they are when first parsed."""
    if isinstance(given, Mapping):
        return {name: with_frozen_functions(density) for name, density in given.items()}
    return frozen(given, "The prior") if callable(given) and not isinstance(given, type) else given


def default_prior(model: Model) -> Distribution:
    """The uniform prior of a probability. No other parameter has one that suits every unit."""
    if list(model.supports) != ["p"]:
        raise TypeError(f"posterior needs a `prior=` for {model.name}'s {list(model.supports)}.")
    ones = np.ones(model.shapes["p"])
    return Dirichlet.of(alpha=ones) if model.supports["p"].rank else Beta.of(a=ones, b=ones)


def _for_each_coefficient(prior: NormalInverseGamma, width: int) -> MultivariateNormalInverseGamma:
    lengths = {width, *np.shape(prior.mu)[-1:], *np.shape(prior.kappa)[-1:]} - {1}
    if len(lengths) > 1:
        raise ValueError(
            f"prior: mu and kappa need one value, or {width}: one for each coefficient."
        )
    ones = np.ones(max(lengths, default=1))
    root = np.diag(ones) * (ones * prior.kappa**-0.5)[..., None]
    return MultivariateNormalInverseGamma.of(
        mu=ones * prior.mu, root=root, shape=prior.shape, scale=prior.scale
    )


def _term(key: str, density: Any, free: dict[str, Support]) -> Term:
    of_variance = key == "variance" and key not in free and "sigma" in free
    name = "sigma" if of_variance else key
    if name not in free:
        raise ValueError(f"prior: {key!r} is not a free parameter. Choose from {list(free)}.")
    if not isinstance(density, Distribution):
        if not callable(density) or isinstance(density, type) or of_variance:
            raise TypeError(f"prior[{key!r}] must be a distribution such as Normal(0, 1).")
        return FunctionTerm((name,), cast(Any, density), is_joint=False)
    vector_kind = Dirichlet if free[name].sums_to_one else MultivariateNormal
    fits_vector = (
        isinstance(density, vector_kind) and density.support.interior == free[name].interior
    )
    if density.support.integer or (density.support.rank and not fits_vector):
        raise ValueError(
            f"prior: {type(density).__name__} cannot be a prior for {key!r}, which takes "
            f"{free[name]}."
        )
    return (VarianceTerm if of_variance else DistributionTerm)((name,), density)
