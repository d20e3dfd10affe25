"""`estimax fit`: the options. `fitting.py` does the work."""

from pathlib import Path
from typing import Annotated

import typer

from estimax.cli import options
from estimax.cli.messages import tell
from estimax.cli.options import column_option, option
from estimax.cli.output import check_names, check_not_input, check_out, deliver
from estimax.tables.text import quoted

RESULT_COLUMNS = ("parameter", "estimate", "stderr", "lower", "upper", "n", "status")
_DATA, _MODEL, _METHOD = "More columns", "Regression", "Estimator"


def fit(
    file: options.File,
    family: Annotated[str, option("The family; `estimax families` lists them.", "NAME")],
    value: Annotated[
        list[str] | None,
        column_option("The observations; by default `value`. Repeat it for a vector's elements."),
    ] = None,
    by: options.By = None,
    out: options.Out = None,
    plot: Annotated[Path | None, option("Draw a .png, .svg or .pdf picture.", "FILE")] = None,
    plot_kind: Annotated[
        str | None, option("forest, fit, posterior or update; by default what suits.", "KIND")
    ] = None,
    trials: Annotated[str | None, column_option("Each count's number of trials.", _DATA)] = None,
    exposure: Annotated[str | None, column_option("Each count's exposure.", _DATA)] = None,
    weights: Annotated[str | None, column_option("How often each row occurs.", _DATA)] = None,
    censored: Annotated[str | None, column_option("1 where right-censored.", _DATA)] = None,
    event: Annotated[str | None, column_option("1 where observed, 0 if censored.", _DATA)] = None,
    success: Annotated[str | None, option("A Bernoulli success's label.", "LABEL", _DATA)] = None,
    category: Annotated[
        list[str] | None, option("Repeat it to list the categories in order.", "LABEL", _DATA)
    ] = None,
    covariate: Annotated[
        list[str] | None,
        column_option("A numeric covariate. Repeat it.", _MODEL, "--covariate", "--covariates"),
    ] = None,
    factor: Annotated[
        list[str] | None, column_option("A covariate of labels. Repeat it.", _MODEL)
    ] = None,
    offset: Annotated[str | None, column_option("Added to the linear predictor.", _MODEL)] = None,
    intercept: Annotated[
        bool, typer.Option(help="Whether there is an intercept.", rich_help_panel=_MODEL)
    ] = True,
    estimator: Annotated[
        str | None, option("mle, map or posterior; with a prior, posterior.", "NAME", _METHOD)
    ] = None,
    prior: Annotated[
        list[str] | None,
        option("Such as 'beta(5, 5)', or repeated like 'shape=gamma(2, 1)'.", "PRIOR", _METHOD),
    ] = None,
    fixed: Annotated[
        list[str] | None, option("Hold a parameter, as in sigma=1.", "NAME=NUMBER", _METHOD)
    ] = None,
    interval: Annotated[
        str | None, option("Such as wald; by default the best for the family.", "NAME", _METHOD)
    ] = None,
    level: options.Level = 0.95,
    device: options.Device = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
) -> None:
    """Fit a family to a column of a table, once for each group."""
    by = by or []
    options.check_level(level)
    check_names(by, RESULT_COLUMNS)
    check_out(out, file)
    if plot:
        check_not_input(plot, file, "--plot")
    elif plot_kind:
        raise ValueError(f"--plot-kind {quoted(plot_kind)} needs --plot FILE")
    if censored and event:
        raise ValueError("give --censored or --event, not both: each is the other's opposite")

    from estimax.cli import fitting
    from estimax.cli.cache import use_compilation_cache
    from estimax.cli.fit_data import Roles
    from estimax.tables.columns import Request
    from estimax.tables.header import SOLE_COLUMN

    use_compilation_cache()
    amounts = {"trials": trials, "exposure": exposure, "weights": weights, "offset": offset}
    roles = Roles(
        value or [SOLE_COLUMN],
        {keyword: name for keyword, name in amounts.items() if name is not None},
        censored,
        event,
        covariate or (),
        factor or (),
        intercept,
        success,
        category or (),
    )
    method = fitting.choose_method(
        family, roles, estimator, prior or (), fixed or (), interval, device
    )
    if plot:
        from estimax.cli import pictures

        plot_kind = pictures.check_picture(plot, plot_kind, method)
    names = [*roles.column_names, *by]
    request = Request(names, (), sheet, encoding, separator, header, decimal, missing or ())
    outcome = fitting.fit_file(file, request, roles, by, method, level)
    if device or outcome.result.device != "cpu":
        tell(f"Ran on {outcome.result.device}.")
    deliver(outcome.frame, out, outcome.frame.shape[1] - len(RESULT_COLUMNS) + 1)
    if plot:
        from estimax.cli import pictures

        pictures.draw(plot, plot_kind, outcome, method, roles.values[0], level)
