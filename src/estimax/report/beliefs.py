"""Pictures of one dataset's posterior: beside its prior and likelihood, and as the data arrive."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from estimax.batch.calls import fit_mle, posterior
from estimax.batch.failures import EstimationWarning
from estimax.labels.alignment import aligned
from estimax.labels.axes import Axis, labels_of
from estimax.models.lookup import as_model
from estimax.numerics.precision import as_float
from estimax.report import canvas, design
from estimax.report.marginals import Marginal, posterior_marginals, prior_marginals

POINTS = 200
MOST_STEPS = 24
MOST_CURVES = 7


def posterior_plot(
    model: Any,
    data: Any,
    prior: Any = None,
    *,
    parameters: str | list[str] | None = None,
    level: float = 0.95,
    **keywords: Any,
) -> Figure:
    """Prior, likelihood and posterior on one axis, with a panel per parameter.

    The arguments are those of `estimax.posterior`, for one dataset. The equal-tailed interval is
    shaded, and the likelihood is scaled to unit area on the axis. Among several parameters it is
    the profile likelihood, and for an element of a vector it has the others integrated out.
    """
    post = _single_posterior(model, data, prior, keywords)
    after, before = posterior_marginals(post), prior_marginals(post)
    names = _choose(list(after), parameters, design.MOST_PANELS)
    keywords |= {"categories": post.categories} if as_model(model).name == "categorical" else {}
    figure, grid = canvas.panels(len(names), size=(3.4, 2.7))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimationWarning)
        fit = fit_mle(model, data, **keywords)
        peaks = dict(zip(after, _peak_spans(fit, keywords.get("fixed") or {}), strict=True))
        for axes, name in zip(grid, names, strict=True):
            has_prior = name in before
            x = _axis(after[name], [peaks[name], before[name].span() if has_prior else None])
            log_posterior = after[name].log_prob(x)
            log_prior = before[name].log_prob(x) if has_prior else np.zeros(len(x))
            if name not in fit.params or (post.method == "conjugate" and len(after) == 1):
                log_likelihood = log_posterior - np.maximum(log_prior, -1e300)
            else:
                fixed = {**(keywords.get("fixed") or {}), name: x}
                log_likelihood = fit_mle(model, data, **keywords | {"fixed": fixed}).loglik
            curves = np.exp(log_prior) if has_prior else None, _unit_area(x, log_likelihood)
            _draw_three(axes, x, *curves, np.exp(log_posterior), after[name].span(level))
            axes.set_xlabel(canvas.literal(name))
    canvas.set_labels(figure, y="Density")
    canvas.add_legend(figure, _STYLES)
    return figure


def update_plot(
    model: Any,
    data: Any,
    prior: Any = None,
    *,
    parameters: str | list[str] | None = None,
    level: float = 0.95,
    **keywords: Any,
) -> Figure:
    """The posterior as it narrows, taking the observations in order, with a row per parameter.

    On the left are its densities; on the right, its median and equal-tailed interval. The
    arguments are those of `estimax.posterior`, for one dataset.
    """
    final = _single_posterior(model, data, prior, keywords)
    names = _choose(list(posterior_marginals(final)), parameters, 4)
    size, weights = len(data), keywords.pop("weights", None)
    if weights is not None:
        rows = Axis("the data's rows", (*labels_of(data), None)[0], is_index=True)
        weights = aligned(as_float(weights), labels_of(weights), [rows], "weights")
    steps = np.arange(1, size + 1)
    if size > MOST_STEPS:
        steps = np.unique(np.geomspace(1, size, MOST_STEPS).round().astype(int))
    beliefs = {0: prior_marginals(final)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimationWarning)
        for step in steps.tolist():
            # Weights of zero hide the later data and keep the shape, so nothing is compiled anew.
            seen = np.where(np.arange(size) < step, 1.0 if weights is None else weights, 0)
            post = posterior(model, data, prior, weights=seen, **keywords)
            beliefs |= {step: posterior_marginals(post)} if post.status <= 1 else {}

    picks = np.unique(np.geomspace(1, size, MOST_CURVES - 1).round())
    drawn = sorted({0, *(int(steps[abs(steps - pick).argmin()]) for pick in picks)})
    colours = colormaps["viridis_r"](np.linspace(0.1, 1, len(drawn)))
    styles = {step: {"color": colour} for step, colour in zip(drawn, colours, strict=True)}
    figure, grid = canvas.panels(2 * len(names), 2, size=(3.8, 2.6))
    for name, left, right in zip(names, grid[::2], grid[1::2], strict=True):
        path = {step: belief[name] for step, belief in beliefs.items() if name in belief}
        curves = {step: path[step] for step in styles if step in path}
        x = _axis(path[max(path)], [curve.span(0.9) for curve in curves.values()])
        densities = [np.exp(curve.log_prob(x)) for curve in curves.values()]
        for step, density in zip(curves, densities, strict=True):
            left.plot(x, density, linewidth=1.3, **styles[step])
        left.set(xlabel=canvas.literal(name), ylabel="Density", ylim=(0, _top(x, densities)))
        _draw_path(right, path, level)
        right.set(ylabel=canvas.literal(name), xlabel="Observations")
    canvas.add_legend(figure, {f"n = {n:,}" if n else "Prior": s for n, s in styles.items()})
    return figure


_STYLES: dict[str, dict[str, Any]] = {
    "Prior": {"color": canvas.GREY, "linestyle": "--"},
    "Likelihood (scaled)": {"color": canvas.RED, "linestyle": "-."},
    "Posterior": {"color": canvas.BLUE},
}


def _draw_three(axes: Axes, x: Any, prior: Any, likelihood: Any, density: Any, limits: Any) -> None:
    inside = np.linspace(limits[0], limits[1], POINTS)
    axes.fill_between(inside, np.interp(inside, x, density), color=canvas.SKY, alpha=0.3, lw=0)
    for curve, (name, style) in zip((prior, likelihood, density), _STYLES.items(), strict=True):
        if curve is not None:
            axes.plot(x, curve, label=name, zorder=3 - (curve is density), **style)
    axes.set_ylim(0, _top(x, [c for c in (prior, likelihood, density) if c is not None]))
    axes.margins(x=0)


def _draw_path(axes: Axes, path: dict[int, Marginal], level: float) -> None:
    lower, upper, median = np.array([each.limits_and_median(level) for each in path.values()]).T
    axes.fill_between(list(path), lower, upper, color=canvas.SKY, alpha=0.35, linewidth=0)
    axes.plot(list(path), median, "o-", color=canvas.BLUE, markersize=3, linewidth=1.1)
    later = slice(min(2, len(path) - 1), None)
    if np.ptp([lower, upper]) > 3 * np.ptp(kept := [lower[later], upper[later]]):
        axes.set_ylim(float(np.min(kept)), float(np.max(kept)))  # A vague prior flattens the rest.
    if max(path) > 2 * MOST_STEPS:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    else:
        axes.locator_params("x", integer=True, steps=[1, 2, 5, 10])
    axes.set_xlim(0, max(*path, 1))
    canvas.set_title(axes, f"Median and {100 * level:g}% interval")


def _top(x: np.ndarray, densities: list[np.ndarray]) -> float:
    """A height that shows every peak, but not all of a pole at an end of the axis."""
    heights = np.nan_to_num(np.array(densities), posinf=0)
    return 1.06 * min(heights.max(), 3 * heights[:, len(x) // 40 : -len(x) // 40].max()) or 1


def _unit_area(x: np.ndarray, log_height: np.ndarray) -> np.ndarray | None:
    if not np.isfinite(log_height).any():
        return None
    height = np.exp(log_height - log_height[np.isfinite(log_height)].max())
    return height / np.trapezoid(np.nan_to_num(height, posinf=0), x)


def _peak_spans(fit: Any, fixed: dict[str, Any]) -> np.ndarray:
    """Three standard errors about each free element's MLE, where the likelihood lies."""
    estimate, stderr = (
        np.concatenate([np.ravel(value) for name, value in values.items() if name not in fixed])
        for values in (fit.params, fit.stderr)
    )
    estimate = np.where(np.isfinite(estimate), estimate, np.nan)
    return estimate[:, None] + np.nan_to_num(stderr, posinf=0)[:, None] * [-3, 3]


def _axis(focus: Marginal, others: list[Any]) -> np.ndarray:
    """Points inside the support that cover `focus` closely, and those other spans not too vague."""
    own = focus.span(0.999)
    width = np.ptp(own)
    near = [span for span in others if span is not None and np.ptp(span) < 12 * width]
    ends = np.concatenate([own + np.array([-0.3, 0.3]) * width, *near])
    low, high = (
        max(ends.min(), focus.distribution.support.lower),
        min(ends.max(), focus.distribution.support.upper),
    )
    wide = np.linspace(low, high, 2 * POINTS + 1)[1::2]
    return np.sort(np.concatenate([wide, np.linspace(own[0], own[1], 2 * POINTS + 1)[1::2]]))


def _single_posterior(model: Any, data: Any, prior: Any, keywords: dict[str, Any]) -> Any:
    post = posterior(model, data, prior, **keywords)
    if post.status.shape != ():
        raise ValueError("this plot takes one dataset; for several, use forest_plot")
    if post.status > 1:
        raise ValueError("there is nothing to plot: the dataset has no posterior")
    return post


def _choose(known: list[str], chosen: str | list[str] | None, most: int) -> list[str]:
    names = [chosen] if isinstance(chosen, str) else chosen or known[:most]
    if not set(names) <= set(known):
        raise ValueError(f"`parameters` is {chosen!r}; choose from {', '.join(known)}")
    return names
