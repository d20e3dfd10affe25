"""`estimax summarize`: performance measures for a table of replications."""

from typing import TYPE_CHECKING, Annotated, Any

from estimax.cli import options
from estimax.cli.options import column_option, option
from estimax.cli.output import check_names, check_out, deliver
from estimax.cli.progress import progress_bar
from estimax.tables.text import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = "Columns (each defaults to the column of its own name)"


def summarize(
    file: options.File,
    truth: Annotated[str, option("The true value, or its column.", "NUMBER|COLUMN")] = "truth",
    estimate: Annotated[str | None, column_option("The estimates.", _COLUMNS)] = None,
    stderr: Annotated[str | None, column_option("Their standard errors.", _COLUMNS)] = None,
    lower: Annotated[str | None, column_option("Lower limits.", _COLUMNS)] = None,
    upper: Annotated[str | None, column_option("Upper limits.", _COLUMNS)] = None,
    by: options.By = None,
    reference: Annotated[
        str | None, option("The method to compare precision with.", "[COLUMN=]LABEL")
    ] = None,
    replication: Annotated[
        str | None, column_option("The dataset's number, to pair a fit with the reference's.")
    ] = None,
    level: options.Level = 0.95,
    null: Annotated[float, option("The value that power is measured against.", "NUMBER")] = 0.0,
    out: options.Out = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
) -> None:
    """Give bias, coverage and the other measures for a table with one row per replication."""
    import pandas as pd

    from estimax.study.summarize import summarize as summarize_frame
    from estimax.tables.columns import Request
    from estimax.tables.labels import groups, labels
    from estimax.tables.numbers import numbers
    from estimax.tables.reading import read_columns

    by = by or []
    options.check_level(level)
    check_names(by, ["measure", "value", "mcse"])
    check_out(out, file)
    true_value = _number_or_none(truth)
    roles = {"estimate": estimate, "stderr": stderr, "lower": lower, "upper": upper}
    roles |= {"truth": truth} if true_value is None else {}
    required = [*by, *filter(None, [*roles.values(), replication])]
    optional = [role for role, name in roles.items() if name is None]

    with progress_bar(f"Summarizing {file}"):
        # A failed fit may have no numbers. With `by`, its label shows that it is there.
        request = Request(
            required, optional, sheet, encoding, separator, header, decimal, missing or (), not by
        )
        columns = read_columns(file, request)
        names = {role: name or role for role, name in roles.items() if (name or role) in columns}
        if not {"estimate", "lower"} & set(names):
            raise ValueError(f"{file} has no column 'estimate': name the column with --estimate")
        # The frame has names of its own, so that none of the file's can clash with them.
        frame = pd.DataFrame({role: numbers(columns, name) for role, name in names.items()})
        frame.index = pd.Index(next(iter(columns.by_name.values())).rows)
        keys = {f"by {name}": name for name in by}
        if by:
            found = groups(columns, by)
            frame[list(keys)] = found.to_frame().take(found.codes).set_index(frame.index)
        if replication:
            frame["replication"] = labels(columns[replication])[0]
        summary = summarize_frame(
            frame,
            "truth" if true_value is None else true_value,
            by=list(keys),
            reference=reference and _find_reference(reference, frame, keys),
            replication=replication and "replication",
            level=level,
            null=null,
        )
    deliver(summary.rename(columns=keys), out, len(by) + 1)


def _number_or_none(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _find_reference(text: str, frame: "pd.DataFrame", keys: dict[str, str]) -> dict[str, Any]:
    """The one column and label that `LABEL` or `COLUMN=LABEL` names."""
    choices = [(key, label) for key in keys for label in frame[key].dropna().unique()]
    found = [(key, label) for key, label in choices if text in (str(label), f"{keys[key]}={label}")]
    if len(found) != 1:
        names = [f"{keys[key]}={label}" for key, label in found or choices]
        remedy = f"choose from {listed(names)}" if names else "it needs --by"
        raise ValueError(f"--reference is {quoted(text)}; {remedy}")
    return dict(found)
