import csv
import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

COLUMNS = ["parameter", "estimate", "stderr", "lower", "upper", "n", "status"]


@pytest.fixture
def fit(estimax):
    """Fits a file, or text on standard input, and reads the CSV that comes back."""

    def run(source, options, *more):
        file, text = (source, None) if isinstance(source, Path) else ("-", source)
        result = estimax("fit", file, *options.split(), *more, "--out", "-", input=text)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv(io.StringIO(result.stdout))

    return run


def gamma_mle(rows):
    shape, _, scale = stats.gamma.fit(rows["tip"], floc=0)
    return [shape, 1 / scale]


def censored_weibull_mle(rows):
    time, events = rows["T"].to_numpy(), rows["E"].to_numpy() == 1

    def score(k):
        return np.average(np.log(time), weights=time**k) - 1 / k - np.log(time[events]).mean()

    shape = optimize.brentq(score, 0.1, 50, xtol=1e-13)
    return [shape, (np.sum(time**shape) / events.sum()) ** (1 / shape)]


TABLES = {
    "tips": ("--family Gamma", "tip", "day", gamma_mle),
    "penguins_raw": (
        "--family normal",
        "Body Mass (g)",
        "Species",
        lambda rows: stats.norm.fit(rows["Body Mass (g)"].dropna()),
    ),
    "waltons_dataset": ("--family weibull --event E", "T", "group", censored_weibull_mle),
    "InsectSprays": ("--family poisson", "count", "spray", lambda rows: [rows["count"].mean()]),
}


def resaved(table):
    """The table in each form that people save."""
    text = table.to_csv(index=False)
    forms = {
        "clean.csv": text,
        "semicolons.csv": table.to_csv(index=False, sep=";", decimal=",", na_rep="NA"),
        "tabs.tsv": table.to_csv(index=False, sep="\t", na_rep="n/a"),
        "windows.csv": "\ufeff" + text.replace("\n", "\r\n"),
        "titled.csv": "Field data, 2024\n\n" + text.replace("\n", "\n\n", 9),
        "shouting.csv": table.rename(columns=lambda name: f" {name.upper()} ").to_csv(index=False),
    }
    for name, content in forms.items():
        Path(name).write_bytes(content.encode())
    table.to_parquet("table.parquet")
    table.to_excel("table.xlsx", index=False, startrow=2)
    return map(Path, [*forms, "table.parquet", "table.xlsx"])


@pytest.mark.parametrize("name", TABLES)
def test_real_tables_in_every_form_agree_with_pandas_and_scipy(fit, reference_dir, name):
    options, value, by, estimate = TABLES[name]
    table = pd.read_csv(reference_dir / "tables" / f"{name}.csv")
    expected = {label: estimate(rows) for label, rows in table.groupby(by)}
    for path in resaved(table):
        found = fit(path, f"{options} --interval wald", "--value", value, "--by", by)
        assert list(found.columns) == [by, *COLUMNS]
        assert list(found[by].unique()) == list(expected)
        np.testing.assert_allclose(found["estimate"], np.ravel(list(expected.values())), 1e-9)
        assert (
            found.groupby(by)["n"].first().to_dict() == table.groupby(by)[value].count().to_dict()
        )


def test_labels_come_back_as_typed_and_failures_name_their_cell(estimax):
    text = "g,arm,k\n007,a,2\n7,a,4\nNA,a,1\nNA,a,NA\n=1+1,a,-3\n007,b,\n007,a,3\n"
    arguments = shlex.split("fit - --family poisson --value k --by g --by arm --interval wald")
    result = estimax(*arguments, "--out", "new/fits.csv", input=text)
    with Path("new/fits.csv").open(newline="") as file:
        rows = [
            [row[key] for key in ("g", "arm", "estimate", "status")] for row in csv.DictReader(file)
        ]
    assert rows == [
        ["007", "a", "2.5", "OK"],
        ["007", "b", "", "NO_ESTIMATE"],
        ["7", "a", "4", "OK"],
        ["'=1+1", "a", "", "INVALID_DATA"],
        ["NA", "a", "1", "OK"],
    ]
    assert "row 5, column 'k': 'NA' is a missing value" in result.stderr
    assert "row 6, column 'k': '-3' is not among poisson's whole numbers" in result.stderr
    printed = [line.split() for line in estimax(*arguments, input=text).stdout.splitlines()]
    assert (printed[0], printed[1][:4]) == (["g", "arm", *COLUMNS], ["007", "a", "rate", "2.5"])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("value,w\n1,7\n0,3\n", "bernoulli --weights w"),
        ("value,w\nYes,7\nFALSE,3\nNA,\n", "bernoulli --weights w"),
        ("value,w\nheads,7\ntails,3\n", "bernoulli --weights w"),
        ("value,w\nWon,6\nlost,3\nwon,1\n", "bernoulli --weights w --success won"),
        ("value,m\n3,4\n4,6\n", "binomial --trials m"),
    ],
)
def test_seven_in_ten_under_a_beta_prior(fit, text, options):
    found = fit(text, f"--family {options} --level 0.9 --prior Beta(5,5)").iloc[0]
    exact = stats.beta(12, 8)
    expected = [exact.mean(), exact.std(), *exact.interval(0.9)]
    np.testing.assert_allclose(found[COLUMNS[1:5]].astype(float), expected, 1e-9)


def test_map_with_a_fixed_parameter(fit):
    options = (
        "--family normal --estimator MAP --fixed sigma=2 --prior mu=normal(0,1) --interval wald"
    )
    assert fit("1\n2\n3\n4\n", options)["estimate"].tolist() == pytest.approx([10 / 8])


def test_categories_and_vectors_are_named(fit):
    found = fit("value\nnone\n007\nNA\nnone\n", "--family categorical --prior dirichlet(1,1)")
    assert dict(found[["parameter", "estimate"]].values) == pytest.approx(
        {"p[007]": 0.4, "p[none]": 0.6}
    )
    found = fit("a,b\n1,2\n0,1\n", "--family multinomial --value b --value a --interval wald")
    assert dict(found[["parameter", "estimate"]].values) == {"p[b]": 0.75, "p[a]": 0.25}


def test_a_regression_with_a_factor_and_a_missing_covariate(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=30), "arm": ["b", "a", "007"] * 10})
    table = table.assign(value=rng.normal(table["x"]), x=table["x"].mask(table.index == 4))
    options = "--family normal --covariate x --factor arm --interval wald"
    found = fit(table.to_csv(index=False), options)
    names = ["coef[intercept]", "coef[x]", "coef[arm=a]", "coef[arm=b]", "sigma"]
    assert (found["parameter"].tolist(), set(found["n"])) == (names, {29})
    rows = table.dropna()
    design = np.c_[np.ones(29), rows["x"], rows["arm"] == "a", rows["arm"] == "b"]
    np.testing.assert_allclose(found["estimate"][:4], np.linalg.lstsq(design, rows["value"])[0])


def test_each_row_of_an_array_is_a_dataset(fit):
    np.save("counts.npy", [[1, 2, 3], [4, 6, 8]])
    found = fit(Path("counts.npy"), "--family poisson --interval wald")
    assert found[["dataset", "estimate", "n"]].values.tolist() == [[0, 2, 3], [1, 6, 3]]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--family poisson --by g --interval wald", "Estimate and interval"),
        ("--family bernoulli", "Fitted bernoulli"),
        ("--family bernoulli --estimator posterior", "Likelihood"),
        ("--family bernoulli --estimator posterior --plot-kind update", "Observations"),
    ],
)
def test_the_plot_suits_the_fit(fit, options, text):
    fit("g,value\n" + "a,1\nb,0\n" * 5, f"{options} --plot picture.svg")
    assert text in Path("picture.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--family gama", "Did you mean 'gamma'?"),
        ("--family gamma --interval wilson", "wald"),
        ("--family binomial", "needs --trials"),
        ("--family probit_regression", "needs --covariate"),
        ("--family normal --covariate g", "use --factor"),
        ("--family normal --covariates g,w", "once for each column"),
        ("--family gamma --trials w", "takes no"),
        ("--family dirichlet", "--value once for each"),
        ("--family gamma --estimator map", "needs a --prior"),
        ("--family gamma --estimator mle --prior gamma(1,1)", "--prior needs"),
        ("--family gamma --weights w", "row 3, column 'w': '' is missing, but the row has a value"),
        ("--family gamma --censored value", "row 3, column 'value': '2' is not 1 or 0"),
        ("--family bernoulli --value g", "name the one that counts with --success"),
        ("--family bernoulli --value g --success a", "row 4, column 'g': 'c' is a third outcome"),
        ("--family bernoulli --value g --success x", "the labels are 'a', 'b', 'c'"),
        ("--family categorical --value g --category a", "row 3, column 'g': 'b' is not a --cat"),
        ("--family gamma --out in.csv", "would overwrite the input"),
        ("--family gamma --out absent/../in.csv", "would overwrite the input"),
        ("--family gamma --plot a.gif", ".png, .svg or .pdf"),
        ("--family gamma --plot a.png --plot-kind update", "needs --estimator posterior"),
    ],
)
def test_mistakes(estimax, options, message):
    Path("in.csv").write_text("g,value,w\na,1,1\nb,2,\nc,3,1\n")
    result = estimax("fit", "in.csv", *options.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_families_lists_parameters_and_conjugate_priors(estimax):
    rows = {line.split()[0]: line for line in estimax("families").stdout.splitlines()}
    assert "shape, scale" in rows["weibull"]
    assert rows["bernoulli"].split()[-1] == "beta"
    assert "gamma (shape fixed)" in rows["gamma"]
