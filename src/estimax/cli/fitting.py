"""The work of `estimax fit`: check the method, read the file, estimate, and label the result."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from estimax.batch import calls
from estimax.batch.devices import Devices, choose_devices
from estimax.batch.tiling import on_progress
from estimax.cli.fit_data import Roles, estimator_arguments
from estimax.cli.priors import parse_fixed, parse_priors
from estimax.cli.progress import progress_bar
from estimax.distributions.registry import FAMILIES
from estimax.intervals import methods as intervals
from estimax.intervals.credible import CREDIBLE_METHODS
from estimax.models.base import Model
from estimax.models.lookup import as_model, check_keywords
from estimax.models.regression.model import REGRESSIONS, Regression
from estimax.numerics.status import Status
from estimax.study.values import choose
from estimax.tables.columns import Columns, Request
from estimax.tables.labels import groups
from estimax.tables.reading import read_columns
from estimax.tables.text import folded

ESTIMATORS = {"mle": calls.fit_mle, "map": calls.fit_map, "posterior": calls.posterior}


@dataclass(frozen=True)
class Method:
    family: str
    model: Model
    estimator: str
    prior: Any
    fixed: dict[str, float] | None
    interval: str | None
    device: Devices


@dataclass(frozen=True)
class Outcome:
    frame: pd.DataFrame
    result: Any
    """The `Fit` or `Posterior`."""
    data: Any
    keywords: dict[str, Any]


def choose_method(
    family: str,
    roles: Roles,
    estimator: str | None,
    priors: Sequence[str],
    fixed: Sequence[str],
    interval: str | None,
    device: str | None,
) -> Method:
    """Check everything that can be checked without reading the file."""
    name = choose("--family", family, [*FAMILIES, *REGRESSIONS], "family")
    if name in REGRESSIONS:
        family, model = REGRESSIONS[name].family.family_name(), REGRESSIONS[name]
    else:
        family, model = name, Regression(name) if roles.is_regression else as_model(name)
    _check_roles(roles, family, model)
    is_firth = [text.strip().lower() for text in priors] == ["firth"]
    default = "map" if is_firth else "posterior" if priors else "mle"
    estimator = choose("--estimator", estimator or default, ESTIMATORS, "estimator")
    if estimator == "mle" and priors:
        raise ValueError("--prior needs --estimator map or --estimator posterior")
    has_default_prior = estimator == "posterior" and list(model.supports) == ["p"]
    if estimator != "mle" and not priors and not has_default_prior:
        raise ValueError(f"--estimator {estimator} needs a --prior for {', '.join(model.supports)}")
    if interval and estimator == "posterior":
        interval = choose("--interval", interval, CREDIBLE_METHODS, "interval for a posterior")
    elif interval:
        interval = intervals.choose_method(interval, model)
    names = list(model.supports)
    prior = "firth" if is_firth else parse_priors(priors, names)
    return Method(
        family, model, estimator, prior, parse_fixed(fixed, names), interval, choose_devices(device)
    )


def _check_roles(roles: Roles, family: str, model: Model) -> None:
    if model.observation_rank and len(roles.values) < 2:
        raise ValueError(f"{family} takes vectors: give --value once for each element's column")
    if not model.observation_rank and len(roles.values) > 1:
        raise ValueError(f"{family} takes one --value")
    if len(set(map(folded, roles.values))) < len(roles.values):
        raise ValueError("--value names the same column twice")
    if roles.success is not None and family != "bernoulli":
        raise ValueError("--success is for --family bernoulli")
    if roles.categories and family != "categorical":
        raise ValueError("--category is for --family categorical")
    for keyword in set(model.required) - roles.keywords:
        raise ValueError(f"{model.name} needs --{keyword.replace('X', 'covariate')} COLUMN")
    if not (roles.intercept or roles.covariates or roles.factors):
        raise ValueError("--no-intercept needs a --covariate or a --factor")
    check_keywords(model, roles.keywords)


def fit_file(
    file: Path, request: Request, roles: Roles, by: Sequence[str], method: Method, level: float
) -> Outcome:
    with progress_bar(f"Reading {file}"):
        columns = read_columns(file, request)
        found = groups(columns, by) if by else None
        # The labels' text is often the largest column, and is no longer needed.
        columns = replace(columns, by_name={name: columns[name] for name in roles.column_names})
        data, keywords = estimator_arguments(columns, roles, method.family)
    if columns.datasets:
        data = np.asarray(data).reshape(*columns.datasets, -1)
    settings = {"fixed": method.fixed, "groups": None if found is None else found.codes}
    settings["device"] = method.device
    settings |= {} if method.prior is None else {"prior": method.prior}

    estimate = ESTIMATORS[method.estimator]
    result = _with_progress("Fitting", estimate, method.model, data, **settings, **keywords)
    frame = _with_progress("Finding intervals", result.to_frame, method.interval, level)
    if found is not None:
        names = found.to_frame().take(frame.pop("group")).reset_index(drop=True)
        frame = pd.concat([names, frame], axis=1)
    if (result.status == Status.INVALID_DATA).any():
        _name_invalid_cells(columns, roles, method.family, data, keywords)
    return Outcome(frame, result, data, keywords)


def _with_progress(description: str, function: Any, *arguments: Any, **keywords: Any) -> Any:
    with progress_bar(description) as update:
        token = on_progress.set(update)
        try:
            return function(*arguments, **keywords)
        finally:
            on_progress.reset(token)


def _name_invalid_cells(
    columns: Columns, roles: Roles, family: str, data: Any, keywords: dict[str, Any]
) -> None:
    """A status says which group has invalid data. This says which cell."""
    if family == "categorical":
        return
    support = FAMILIES[family].support
    values = np.asarray(data, float).reshape((len(columns), -1)[: 1 + support.rank])
    present = ~np.isnan(values).reshape(len(columns), -1).any(axis=1)
    if "censored" in keywords:
        present &= ~((np.asarray(keywords["censored"]) == 1) & (values <= support.lower))
    first, subject = roles.values[0], "starts a row that is" if support.rank else "is"
    checks = [(first, ~support.contains(values), f"{subject} not among {family}'s {support}")]
    if "trials" in keywords and not support.rank:
        checks.append((first, values > keywords["trials"], "is more than its trials"))
    for keyword in roles.amounts.keys() - {"offset"}:
        checks.append((roles.amounts[keyword], keywords[keyword] < 0, "is negative"))
    for name, bad, cause in checks:
        if (bad := bad & present).any():
            warnings.warn(str(columns[name].mistake(bad, cause)), stacklevel=1)
