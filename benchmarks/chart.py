"""The chart of the benchmark's ratios."""

from matplotlib.figure import Figure

MARKS = {
    "tuned": ("o", "hand-tuned NumPy, Numba or Polars"),
    "array": ("s", "whole-array NumPy or SciPy"),
    "loop": ("^", "a loop over library fits"),
    "library": ("v", "another library's fit"),
}


def draw_chart(results, path):
    results = {name: row for name, row in results.items() if row["peers"][0]["kind"] in MARKS}
    names = sorted(results, key=lambda name: min(peer["ratio"] for peer in results[name]["peers"]))
    figure = Figure(figsize=(8, 1.2 + 0.17 * len(names)), layout="constrained")
    axes = figure.subplots()
    for kind, (marker, label) in MARKS.items():
        points = [
            (min(ratios), row)
            for row, name in enumerate(names)
            if (
                ratios := [peer["ratio"] for peer in results[name]["peers"] if peer["kind"] == kind]
            )
        ]
        axes.scatter([x for x, _ in points], [y for _, y in points], 18, marker=marker, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        xscale="log", xlabel="the peer's time ÷ estimax's (right of the line: estimax is faster)"
    )
    axes.xaxis.set_major_formatter("{x:,g}×")
    axes.set_yticks(range(len(names)), names, fontsize=7)
    axes.set_ylim(-1, len(names))
    axes.grid(axis="y", linewidth=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    figure.savefig(path, dpi=110)
