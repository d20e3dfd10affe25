import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from rich.console import Console

from estimax import plots
from estimax.report.canvas import render
from estimax.report.digest import headline_table, with_error
from estimax.report.page import write_report
from estimax.report.terminal import summary_table

AWKWARD = ("$x$", "_a", "<script>[/red]", "$\\oops{$")
GRID = {"n": [10, 20], "p": [0.1, 0.2, 0.3, 0.4]}


def values(results, **where):
    rows = results.summary
    for name, value in where.items():
        rows = rows[rows[name] == value]
    return rows["value"].to_numpy()


def test_the_page_is_self_contained_and_keeps_names_as_text(make_results, tmp_path):
    results = make_results({"n": [10]}, AWKWARD, replicates=True)
    page = write_report(results, tmp_path).read_text(encoding="utf-8")
    assert (tmp_path / "coverage.png").read_bytes().startswith(b"\x89PNG")
    assert "<script" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert re.findall('alt="(.*?)"', page) == [
        "Coverage",
        "Accuracy and width",
        "Zip plot",
        "Calibration",
    ]
    cells = [unescape(cell) for cell in re.findall("<t[dh][^>]*>([^<]*)</t[dh]>", page)]
    assert {*AWKWARD, "NO_ESTIMATE", "INVALID_DATA", "NOT_CONVERGED"} <= set(cells)


def test_a_study_in_which_every_fit_failed_still_has_a_page(make_results, tmp_path):
    results = make_results(GRID)
    summary = results.summary
    summary = summary.assign(value=summary["value"].where(summary["measure"] == "failed"))
    page = write_report(replace(results, summary=summary), tmp_path).read_text(encoding="utf-8")
    assert "No measure has a value" in page
    assert not (tmp_path / "coverage.png").exists()


def test_names_stay_text_in_a_figure_and_in_the_terminal(make_results):
    results = make_results({"p": [0.1, 0.2]}, AWKWARD)
    image = unescape(render(plots.coverage_plot(results), "svg").decode())
    console = Console(width=120, record=True)
    console.print(summary_table(results))
    text = console.export_text()
    assert all(f">{name}</text>" in image and name in text for name in AWKWARD)


def test_coverage_lines_and_bands_are_the_summary(make_results):
    results = make_results(GRID)
    axes = plots.coverage_plot(results).axes[1]
    expected = values(results, n=20, method="bayes", measure="coverage")
    assert axes.get_title() == "n = 20"
    np.testing.assert_array_equal(axes.lines[1].get_xydata(), np.c_[GRID["p"], expected])
    band = axes.collections[1].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(expected.max() + 1.96 * 0.007)
    assert axes.lines[2].get_ydata() == [0.95, 0.95]


def test_a_method_without_a_setting_is_level_along_it(make_results):
    results = make_results({"n": [10], "prior.a": [1.0, 2.0, 3.0]})
    wald, bayes = (values(results, method=m, measure="coverage") for m in ("wald", "bayes"))
    for figure in (plots.coverage_plot(results), plots.nested_loop_plot(results)):
        drawn = [line.get_ydata()[:3] for line in figure.axes[0].lines[:2]]
        np.testing.assert_array_equal(drawn, [wald.repeat(3), bayes])


def test_the_heat_map_and_nested_loop_show_every_cell(make_results):
    results = make_results(GRID)
    expected = values(results, method="wald", measure="coverage")
    image = plots.heat_map(results).axes[0].images[0]
    np.testing.assert_allclose(image.get_array(), expected.reshape(2, 4) - 0.95)
    steps = plots.nested_loop_plot(results).axes[0].lines[0]
    np.testing.assert_array_equal(steps.get_ydata()[:-1], expected)


def test_lollipops_sit_beside_their_names(make_results):
    results = make_results({"n": [10, 20]}, parameters=("shape", "scale"))
    axes = plots.lollipop_plot(results, "bias").axes[0]
    dots = {place: value for value, place in axes.collections[1].get_offsets()}
    drawn = {label.get_text(): dots[label.get_position()[1]] for label in axes.get_yticklabels()}
    assert list(drawn)[:3] == ["shape, n = 10, wald", "shape, n = 10, bayes", "shape, n = 20, wald"]
    where = {"parameter": "scale", "n": 10, "method": "bayes", "measure": "bias"}
    assert drawn["scale, n = 10, bayes"] == values(results, **where)


def test_the_zip_plot_puts_the_misses_on_top(make_results):
    results = make_results({"n": [10]}, ("wald",), replicates=True)
    misses = (abs(results.sample["estimate"] - 1) > 0.196).sum()
    segments = np.array(plots.zip_plot(results).axes[0].collections[0].get_segments())
    covers = (segments[:, 0, 0] <= 0) & (segments[:, 1, 0] >= 0)
    assert covers.tolist() == [True] * (200 - misses) + [False] * misses
    bars = plots.rank_histogram(results).axes[0].patches[0]
    np.testing.assert_array_equal(bars.get_data().values, results.ranks["count"])


def test_a_thousand_cells_are_condensed(make_results):
    results = make_results({"n": range(10, 210, 10), "p": np.linspace(0.01, 0.99, 50)})
    figure = plots.coverage_plot(results)
    assert len(figure.axes) == 12
    assert "12 of 20 panels" in figure.get_supxlabel()
    table = headline_table(results)
    first = dict(zip(table.header, table.rows[0], strict=True))
    lowest = values(results, n=10, method="wald", measure="coverage").min()
    assert (len(table.rows), first["Lowest coverage"], first["Failed"]) == (
        40,
        f"{lowest:.4f}",
        "100",
    )


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda results: plots.coverage_plot(results, x="q"), "choose from n, p"),
        (lambda results: plots.heat_map(results, "size"), "its measures: bias"),
        (lambda results: plots.lollipop_plot(results, where={"m": 1}), "`where` names 'm'"),
        (plots.zip_plot, "needs replications"),
        (plots.rank_histogram, "drawn from a prior"),
    ],
)
def test_mistakes_name_the_choices(make_results, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(make_results(GRID))


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [(0.95123, 0.00069, "0.9512 (0.0007)"), (-1e-5, 0.012, "0.000 (0.012)"), (0.5, 0, "0.5000")],
)
def test_values_are_rounded_to_their_error(value, mcse, text):
    assert with_error(value, mcse) == text


def test_a_narrow_terminal_loses_errors_and_columns_but_splits_no_number(make_results):
    results = make_results({"n": [10]})
    for width, columns in ((55, 6), (36, 4)):
        console = Console(width=width, record=True)
        console.print(summary_table(results, width))
        row = next(line for line in console.export_text().splitlines() if line.startswith("wald"))
        assert len(row.split()) == columns
        assert f"{values(results, method='wald', measure='coverage')[0]:.3f}" in row
