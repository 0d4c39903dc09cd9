#!/usr/bin/env python3
"""Draw the times in files of `gpucoll-bench --compare -J FILE` as one SVG, with a panel for each table."""

import argparse
import json
import math
import sys
from dataclasses import dataclass, field
from pathlib import Path

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
except ImportError:
    sys.exit(
        "plot-performance.py needs matplotlib. Install python3-matplotlib, or run pip install matplotlib."
    )

# An implementation's label, colour and line. The colours stay apart for colour-blind readers.
STYLES = {
    "gpucoll": ("gpucoll", "#0072b2", "-"),
    "alloc": ("gpucoll, gpucoll_alloc buffers", "#56b4e9", "-"),
    "mpi": ("MPI", "#d55e00", "-"),
    "nccl": ("NCCL", "#009e73", "-"),
    "fallback": ("copy to the host and MPI", "#e69f00", "-"),
    "limit": ("plain copy", "#666666", "--"),
}


@dataclass
class Curve:
    sizes: list[int] = field(default_factory=list)
    medians: list[float] = field(default_factory=list)
    lower_quartiles: list[float] = field(default_factory=list)
    upper_quartiles: list[float] = field(default_factory=list)


@dataclass
class Panel:
    title: str
    curves: dict[str, Curve]


def read_panels(path: Path) -> list[Panel]:
    run = json.loads(path.read_text(encoding="utf-8"))
    if not run["out_of_bounds"]["okay"]:
        raise ValueError("the run had wrong results")
    device = run["config"]["devices"][0]["device_info"]
    panels = []
    for table in run["comparisons"]:
        curves: dict[str, Curve] = {}
        for row in table["results"]:
            for name, time in row["times"].items():
                curve = curves.setdefault(name, Curve())
                curve.sizes.append(int(row["size"]))
                curve.medians.append(float(time["median"]))
                curve.lower_quartiles.append(float(time["q1"]))
                curve.upper_quartiles.append(float(time["q3"]))
        if not any(size > 0 for curve in curves.values() for size in curve.sizes):
            raise ValueError("it has a table with no sizes")
        call = f"{run['collective']}, {table['type']}, {run['ranks']} ranks on {table['route']}"
        panels.append(
            Panel(f"{call}\n{table['mode'].replace('_', ' ')}, {device}", curves)
        )
    return panels


def name_size(size: float, _position: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << shift:
            return f"{size / (1 << shift):g} {unit}"
    return f"{size:g} B"


def draw_panel(axes: Axes, panel: Panel) -> None:
    for name, curve in panel.curves.items():
        label, colour, line = STYLES.get(name, (name, None, "-"))
        (drawn,) = axes.plot(
            curve.sizes,
            curve.medians,
            label=label,
            color=colour,
            linestyle=line,
            marker=".",
        )
        axes.fill_between(
            curve.sizes,
            curve.lower_quartiles,
            curve.upper_quartiles,
            color=drawn.get_color(),
            alpha=0.2,
            linewidth=0,
        )
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(LogLocator(base=32))
    axes.xaxis.set_major_formatter(FuncFormatter(name_size))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda time, _position: f"{time:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_title(panel.title, fontsize="medium")
    axes.set_ylabel("median µs for a call (lower is better)")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small", frameon=False)


def draw(panels: list[Panel], output: Path) -> None:
    # Text stays text, and the same figures give the same file.
    matplotlib.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "gpucoll", "text.parse_math": False}
    )
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(6 * columns, 4.2 * rows), layout="constrained")
    for index, panel in enumerate(panels, start=1):
        draw_panel(figure.add_subplot(rows, columns, index), panel)
    figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.json")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE.svg")
    arguments = parser.parse_args()

    panels: list[Panel] = []
    for path in arguments.files:
        try:
            panels += read_panels(path)
        except KeyError as key:
            sys.exit(
                f"cannot plot {path}: it lacks {key}. Give a file of gpucoll-bench --compare -J."
            )
        except (OSError, ValueError, TypeError) as error:
            sys.exit(
                f"cannot plot {path}: {error}. Give a file of gpucoll-bench --compare -J."
            )
    try:
        draw(panels, arguments.output)
    except OSError as error:
        sys.exit(
            f"cannot write {arguments.output}: {error.strerror}. Give -o another file."
        )


if __name__ == "__main__":
    main()
