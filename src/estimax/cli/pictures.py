"""The picture that `estimax fit --plot` draws."""

from pathlib import Path

import numpy as np

from estimax.cli.fitting import Method, Outcome
from estimax.cli.messages import tell
from estimax.numerics.precision import call_in_float64
from estimax.report.beliefs import posterior_plot, update_plot
from estimax.report.canvas import image_format_of, save_figure
from estimax.report.forest import forest_plot
from estimax.report.goodness import fit_plot
from estimax.study.values import choose

KINDS = ("forest", "fit", "posterior", "update")


def check_picture(path: Path, kind: str | None, method: Method) -> str | None:
    """Refuse, before any work, a picture that cannot be drawn. Returns the kind's proper name."""
    image_format_of(path)
    kind = kind and choose("--plot-kind", kind, KINDS, "kind")
    if kind in ("posterior", "update") and method.estimator != "posterior":
        raise ValueError(f"--plot-kind {kind} needs --estimator posterior")
    if kind == "fit" and (method.estimator == "posterior" or not _has_density(method)):
        raise ValueError("--plot-kind fit needs numbers, and --estimator mle or map")
    return kind


def draw(
    path: Path, kind: str | None, outcome: Outcome, method: Method, name: str, level: float
) -> None:
    """By default a forest plot of several groups; for one dataset, its posterior or its fit."""
    result, keywords = outcome.result, outcome.keywords
    is_single = result.status.shape == ()
    if kind is None and is_single and result.status <= 1:
        suited = "fit" if _has_density(method) else None
        kind = "posterior" if method.estimator == "posterior" else suited

    if kind in (None, "forest"):
        figure = forest_plot(outcome.frame)
    elif not is_single:
        raise ValueError(f"--plot-kind {kind} shows one dataset: leave out --by, or choose forest")
    elif kind == "fit":
        known = {k: np.asarray(keywords[k]) for k in method.model.known_ranks if k in keywords}
        known = {k: v[0] if v.ndim == 1 and np.ptp(v) == 0 else v for k, v in known.items()}
        fitted = call_in_float64(method.model.distribution, result.params, known)
        shown = {key: keywords.get(key) for key in ("weights", "censored")}
        figure = fit_plot(fitted, outcome.data, name=name, **shown)
    else:
        plot = posterior_plot if kind == "posterior" else update_plot
        figure = plot(
            method.model, outcome.data, method.prior, level=level, fixed=method.fixed, **keywords
        )
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    save_figure(figure, path)
    tell(f"Wrote {path}")


def _has_density(method: Method) -> bool:
    return not method.model.observation_rank and method.family != "categorical"
