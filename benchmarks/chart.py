"""A chart of every op's ratio, from the slowest to the fastest."""

from __future__ import annotations

import matplotlib.figure

from benchmarks.timing import Row


def draw_chart(rows: list[Row], path: str) -> None:
    figure = matplotlib.figure.Figure((8, 3.6), layout="constrained")
    axes, rows = figure.subplots(), sorted(rows, key=lambda row: row.ratio)
    for label, color in (("float32 and integers", "#3b82c4"), ("bfloat16", "#d9822b")):
        points = [(i, row.ratio) for i, row in enumerate(rows) if ("bfloat16" in row.name) == (label == "bfloat16")]
        axes.bar([i for i, _ in points], [ratio - 1 for _, ratio in points], 1, 1, color=color, label=label)
    ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50]
    axes.set(yscale="log", ylim=(0.05, 50), xlim=(-1, len(rows)), ylabel="PyTorch eager's time over ours")
    axes.set(yticks=ticks, yticklabels=[f"{tick}x" for tick in ticks], xlabel="One call of each op, in order")
    axes.grid(axis="y", linewidth=0.4)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=110)
