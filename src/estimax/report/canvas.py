"""What all figures share: panels, colours, legends and saving. No pyplot state is touched."""

import math
import warnings
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from estimax.tables.atomic import atomic_file
from estimax.tables.text import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
)  # fmt: skip
INK, GREY, FAINT = "#222222", "#777777", "#E6E6E6"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK)
DASHES = ("-", "--", ":", "-.")
FONT_SIZE = 9
DPI = 160
IMAGE_FORMATS = ("png", "svg", "pdf")


def literal(text: object, longest: int = 60) -> str:
    """Users' text as a label: `$x$` is not typeset, and a very long one loses its middle."""
    shown = printable(text)
    if len(shown) > longest:
        shown = f"{shown[: longest // 2]}…{shown[-(longest // 2 - 1) :]}"
    return shown.replace("$", r"\$")


def line_style(index: int) -> dict[str, Any]:
    """The look of the index-th method, the same in every figure."""
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[lap % len(DASHES)]}


def panels(
    count: int = 1,
    columns: int | None = None,
    size: tuple[float, float] = (3.0, 2.5),
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` plain panels, each about `size` inches, in rows of `columns`."""
    columns = columns or math.ceil(count / math.ceil(count / 4))
    rows = math.ceil(count / columns)
    width = max(5.5, size[0] * columns + 0.6)
    height = max(size[1] * rows, 3.0 if size[1] > 2 else 0) + 0.8
    figure = Figure((width, height), dpi=DPI, layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(count, len(grid)):
        grid[index].remove()
        grid[index - columns].tick_params(labelbottom=True)
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(labelsize=FONT_SIZE - 1, color=GREY, length=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axis.label.set_fontsize(FONT_SIZE)
            axis.get_offset_text().set_fontsize(FONT_SIZE - 1)
    return figure, grid[:count]


def set_title(axes: Axes, *lines: str) -> None:
    """Title a panel. A stated `y` saves matplotlib a slow search for the place."""
    text = "\n".join(literal(line, 46) for line in lines if line)
    axes.set_title(text, fontsize=FONT_SIZE, y=1.0)


def set_labels(figure: Figure, x: str = "", y: str = "") -> None:
    """Label the axes of all panels at once. The labels are the caller's to make `literal`."""
    if x:
        figure.supxlabel(x, fontsize=FONT_SIZE + 1)
    if y:
        figure.supylabel(y, fontsize=FONT_SIZE + 1)


def name_ticks(axis: Axis, names: Sequence[str], most: int) -> None:
    """Put names at 0, 1, 2, ..., leaving some out evenly when there are more than `most`."""
    places = range(0, len(names), math.ceil(len(names) / most))
    labels = [literal(names[place], 40) for place in places]
    crowded = axis.axis_name == "x" and sum(len(label) + 2 for label in labels) > 42  # type: ignore
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(places, labels, **(slant if crowded else {}))


def add_legend(figure: Figure, entries: dict[str, dict[str, Any]]) -> None:
    """A legend above the panels, from each entry's name and line style."""
    labels = [literal(name, 40) for name in entries]
    inches = [0.55 + 0.07 * len(label) for label in labels]
    room = figure.get_figwidth()
    columns = len(labels) if sum(inches) < room else max(1, int(room / max(inches)))
    rows = math.ceil(len(labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * (rows - 1))
    figure.legend(
        [Line2D([], [], **{"linewidth": 2, **style}) for style in entries.values()],
        labels,
        loc="outside upper center",
        ncols=math.ceil(len(labels) / rows),
        frameon=False,
        fontsize=FONT_SIZE,
        handlelength=1.6,
        columnspacing=1.4,
    )


def render(figure: Figure, image_format: str) -> bytes:
    """The figure as the bytes of an image file."""
    image = BytesIO()
    options: dict[str, Any] = {
        "png": {"pil_kwargs": {"compress_level": 3}},
        "svg": {"metadata": dict.fromkeys(["Creator", "Date", "Format", "Type"])},
    }
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "estimax", "pdf.fonttype": 42}
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        if engine := figure.get_layout_engine():  # Left on, it costs a second drawing.
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(image, format=image_format, dpi=DPI, **options.get(image_format, {}))
        figure.set_layout_engine(engine)
    return image.getvalue()


def image_format_of(path: str | Path) -> str:
    """The image format that the suffix of `path` names."""
    name = Path(path).suffix.lower().removeprefix(".")
    if name not in IMAGE_FORMATS:
        raise ValueError(f"cannot draw {path}: end its name with .png, .svg or .pdf")
    return name


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write the figure, atomically, in the format that the suffix of `path` names."""
    image = render(figure, image_format_of(path))
    with atomic_file(path) as file:
        file.write(image)
