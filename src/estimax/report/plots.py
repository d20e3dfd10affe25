"""Every plot, as a function that returns a matplotlib figure."""

from estimax.report.cells import heat_map, lollipop_plot
from estimax.report.curves import coverage_plot, measure_plot, nested_loop_plot
from estimax.report.replicates import rank_histogram, zip_plot

__all__ = [
    "coverage_plot",
    "heat_map",
    "lollipop_plot",
    "measure_plot",
    "nested_loop_plot",
    "rank_histogram",
    "zip_plot",
]
