"""Every plot, as a function that returns a matplotlib figure."""

from estimax.report.beliefs import posterior_plot, update_plot
from estimax.report.cells import heat_map, lollipop_plot
from estimax.report.curves import coverage_plot, measure_plot, nested_loop_plot
from estimax.report.forest import forest_plot
from estimax.report.goodness import fit_plot
from estimax.report.replicates import rank_histogram, zip_plot

__all__ = [
    "coverage_plot",
    "fit_plot",
    "forest_plot",
    "heat_map",
    "lollipop_plot",
    "measure_plot",
    "nested_loop_plot",
    "posterior_plot",
    "rank_histogram",
    "update_plot",
    "zip_plot",
]
