"""The public estimators of a batch of datasets."""

from collections.abc import Mapping
from typing import Any

import optax

from estimax.batch.categories import is_listed
from estimax.batch.datasets import Layout, read_datasets
from estimax.batch.devices import Placement
from estimax.batch.diagnosis import cause_of_failure
from estimax.batch.failures import warn_of_failures
from estimax.batch.fit import Fit
from estimax.batch.job import make_job
from estimax.batch.posterior import Posterior, Source
from estimax.distributions.categorical import Categorical
from estimax.distributions.dirichlet import Dirichlet
from estimax.inference.climb import Solver
from estimax.inference.posterior import Route
from estimax.inference.prior_parsing import default_prior
from estimax.models.base import Model
from estimax.models.lookup import as_model
from estimax.numerics.precision import is_traced


def fit_mle(model: Any, data: Any, **options: Any) -> Fit:
    """The maximum likelihood estimate for each dataset.

    Args:
        model: A family such as `Gamma` or its name, a `Regression`, or your own model.
        data: Shape (..., n), where each leading index is one dataset; (..., n, K) for vector
            observations. Or a list of datasets of different lengths. NaN is a missing value.
            Any other argument that is a Series or a frame is matched with it by label.

    Keyword Args:
        trials, exposure, weights, censored, X, offset: Per-observation data, which broadcast
            against `data`. Weights are frequencies; `censored` is true where right-censored.
        axis: The axis of observations, by default the last. `()` makes each its own dataset.
        groups: For long data, each observation's dataset: a column of labels, or several.
        categories: The number of categories, or their labels in order.
        one_hot: For `Categorical`: whether each observation is a row of zeros with a single 1.
        fixed: Parameters to hold, by name: one value, or one per dataset.
        start: Where the solver starts, in the same form.
        optimizer: An optax optimizer. It forces the numerical route.
        max_steps: The most steps that the solver may take.
        dtype: "float32" makes the passes over the data in single precision, where that is safe.
        device: "cpu", "gpu", "gpu:1" or a list. By default, all the GPUs that JAX sees, if any.
        keep_on_device: Return JAX arrays that stay on the device, in place of NumPy arrays.
    """
    return _fit(model, data, None, **options)


def fit_map(model: Any, data: Any, prior: Any, **options: Any) -> Fit:
    """The mode of each dataset's posterior, in the parameters that the prior is stated on.

    `prior` is a dict from parameter names to distributions or log-density functions; the others
    get a flat prior. It can also be one distribution, or a function of the dict of parameters.
    The other arguments are those of `fit_mle`.
    """
    if prior is None:
        raise TypeError("fit_map needs a `prior=`. Without one, use fit_mle.")
    return _fit(model, data, prior, **options)


def _fit(
    model: Any,
    data: Any,
    prior: Any,
    /,
    *,
    axis: Any = -1,
    groups: Any = None,
    categories: Any = None,
    fixed: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    max_steps: int | None = None,
    dtype: Any = "float64",
    device: Any = None,
    keep_on_device: bool = False,
    **keywords: Any,
) -> Fit:
    model = _concrete_model(model, data)
    placement = Placement.of(device, keep_on_device)
    layout = Layout(axis, groups, _categories(model, categories, prior), placement=placement)
    job = make_job(read_datasets(model, data, keywords, layout), prior, fixed, start, dtype)
    fit = Fit(job, Solver(optimizer, max_steps))
    warn_of_failures(fit.status, stacklevel=3, cause=cause_of_failure(job, fit.status))
    return fit


def posterior(
    model: Any,
    data: Any,
    prior: Any = None,
    *,
    method: str | None = None,
    draws: int = Route.draws,
    seed: int = 0,
    fixed: Mapping[str, Any] | None = None,
    dtype: Any = "float64",
    **keywords: Any,
) -> Posterior:
    """Each dataset's posterior. The data keywords, `prior` and `device` are those of `fit_map`.

    With no `prior`, a probability gets the uniform one.

    Keyword Args:
        method: By default "conjugate" if there is a closed form, else "quadrature" for one or two
            free parameters and "importance" for more. "numerical" forces one of the last two.
        draws, seed: For importance sampling. `draws` is a power of two.
    """
    route = Route(method, draws, seed)
    result = Posterior.of(*_source(model, data, prior, **keywords), route, fixed, dtype)
    warn_of_failures(result.status, stacklevel=2)
    return result


def posterior_path(
    model: Any,
    data: Any,
    prior: Any = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Posterior:
    """The posterior after each observation in turn, for a conjugate pair.

    The batch gains a last axis, whose entry i has seen the observations up to and including i.
    """
    result = Posterior.path(*_source(model, data, prior, **keywords), fixed)
    warn_of_failures(result.status[..., -1], stacklevel=2)
    return result


def _source(
    model: Any,
    data: Any,
    prior: Any,
    /,
    *,
    axis: Any = -1,
    groups: Any = None,
    categories: Any = None,
    device: Any = None,
    keep_on_device: bool = False,
    **keywords: Any,
) -> tuple[Source, Layout]:
    """The data and the prior, and how to read later data."""
    model = _concrete_model(model, data)
    categories = _categories(model, categories, prior)
    layout = Layout(axis, groups, categories, placement=Placement.of(device, keep_on_device))
    datasets = read_datasets(model, data, keywords, layout)
    if model.is_sample_of(Categorical) and not is_listed(categories):
        # Later data must be read with the same categories, even if they lack some.
        labels = datasets.labels.columns["values"]
        categories = len(labels) if labels == list(range(len(labels))) else labels
    categories = list(categories) if is_listed(categories) else categories
    source = Source(datasets, default_prior(datasets.model) if prior is None else prior)
    return source, Layout(axis, None, categories, keywords.get("one_hot"))


def _concrete_model(model: Any, data: Any) -> Model:
    if not isinstance(data, list | tuple) and is_traced(data):
        raise TypeError("This call cannot be traced. Inside jit, vmap or grad, use estimax.pure.")
    return as_model(model)


def _categories(model: Model, given: Any, prior: Any) -> Any:
    """A Dirichlet prior says how many categories there are, even if some are never observed."""
    prior = prior.get("p") if isinstance(prior, Mapping) else prior
    if given is None and model.is_sample_of(Categorical) and isinstance(prior, Dirichlet):
        return prior.alpha.shape[-1]
    return given
