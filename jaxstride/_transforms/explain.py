"""`explain`: each op of a function with its layouts, found by tracing and without a kernel."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from jaxstride._display.text import get_format_name
from jaxstride._tensor.errors import get_library_frames
from jaxstride._tensor.tensor import Tensor, is_tensor, make_tensor
from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Args, Function
from jaxstride.layout.core import Layout

_HEADINGS = ("where", "op", "in", "out", "kind", "bytes", "note")


def _describe_layout(layout: Layout) -> str:
    name = get_format_name(layout)
    return f"{layout.shape}" if name == "contiguous" else f"{layout.shape}:{layout.strides} {name}"


def _is_channels_last(layout: Layout) -> bool:
    return "channels_last" in get_format_name(layout)


@dataclass(frozen=True)
class Step:
    """One op. `out` is "kept", "restrided", "written" for a write in place, or None if it had no `out=`."""

    op: str
    file: str
    line: int
    inputs: tuple[Layout, ...]
    outputs: tuple[Layout, ...]
    is_view: bool
    bytes: int
    out: str | None = None

    @property
    def loses_channels_last(self) -> bool:
        ranks = {layout.ndim for layout in self.inputs if _is_channels_last(layout)}
        return any(x.ndim in ranks and not _is_channels_last(x) for x in self.outputs)

    def _format_cells(self, separator: str) -> tuple[str, ...]:
        notes = [f"out= {self.out}"] if self.out not in (None, "written") else []
        notes += ["loses channels_last"] * self.loses_channels_last
        return (
            f"{os.path.basename(self.file)}:{self.line}",
            self.op,
            *(separator.join(map(_describe_layout, layouts)) for layouts in (self.inputs, self.outputs)),
            "view" if self.is_view else "write" if self.out == "written" else "copy",
            f"{self.bytes:,}",
            ", ".join(notes),
        )


@dataclass(frozen=True, repr=False)
class Explanation:
    """The steps of a function. It prints as text, and a notebook shows it as a table."""

    steps: tuple[Step, ...]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def _format_summary(self) -> str:
        views, total = sum(step.is_view for step in self), sum(step.bytes for step in self)
        writes = sum(step.out == "written" for step in self)
        in_place = f"writes: {writes}, " * bool(writes)
        return f"views: {views}, copies: {len(self.steps) - views - writes}, {in_place}bytes written: {total:,}"

    def __repr__(self) -> str:
        rows = [_HEADINGS, *(step._format_cells(", ") for step in self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, self._format_summary()])

    def _repr_html_(self) -> str:
        def format_row(tag: str, cells: Sequence[str], marked: bool = False) -> str:
            style = 'style="text-align:left;white-space:pre;padding:2px 8px"'
            inner = "".join(f"<{tag} {style}>{html.escape(cell)}</{tag}>" for cell in cells)
            return f'<tr style="background:#e5484d40">{inner}</tr>' if marked else f"<tr>{inner}</tr>"

        body = "".join(format_row("td", step._format_cells("\n"), step.loses_channels_last) for step in self)
        return (
            '<table style="font:12px monospace;color:inherit;border-collapse:collapse">'
            f"<caption style='caption-side:bottom;text-align:left'>{self._format_summary()}</caption>"
            f"<thead>{format_row('th', _HEADINGS)}</thead><tbody>{body}</tbody></table>"
        )


class Observer:
    """Records the kernels and views that run while `explain` traces."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def record_view(self, input: Tensor, view: Tensor) -> None:
        self._record_step([input], [view], True, 0, None)

    def record_kernel(self, args: Args, results: list[Tensor], out: str | None) -> None:
        inputs = filter(is_tensor, jax.tree.leaves(args, is_leaf=is_tensor))
        self._record_step(inputs, results, False, sum(x.nbytes for x in results), out)

    def _record_step(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor], *fields: Any) -> None:
        frames = get_library_frames()
        user_frame = (
            context.bridge_mode.locator.find_caller_frame() if context.bridge_mode else frames[-1].f_back or frames[-1]
        )
        # The user called the outermost op, which may have delegated to another.
        names = (
            frame.f_locals["declared"].name for frame in reversed(frames) if "declared" in frame.f_code.co_freevars
        )
        name = next(names, "view")
        before, after = (tuple(x._layout for x in tensors) for tensors in (inputs, outputs))
        self.steps.append(Step(name, user_frame.f_code.co_filename, user_frame.f_lineno, before, after, *fields))


def explain(fn: Function, *args: object, **kwargs: object) -> Explanation:
    """List each op in `fn(*args, **kwargs)`: its line, its layouts, and whether it copies.

    The function is traced, so no kernel runs, and its control flow cannot depend on values.
    """
    leaves, tree = jax.tree.flatten((args, kwargs), is_leaf=is_tensor)
    storages = {id(leaf._storage): leaf._storage for leaf in filter(is_tensor, leaves)}
    observer = Observer()

    def trace_function(arrays: dict[int, Array]) -> None:
        # Whole storages enter the trace, so offsets and overlaps are those of an eager call.
        inside = {key: storage.derive_storage(arrays[key]) for key, storage in storages.items()}
        swapped = [make_tensor(inside[id(x._storage)], x._layout) if is_tensor(x) else x for x in leaves]
        args, kwargs = jax.tree.unflatten(tree, swapped)
        with jax.disable_jit():  # A function that jit has cached would not run again.
            context.call_with(lambda: fn(*args, **kwargs), observer=observer)

    shapes = {k: jax.ShapeDtypeStruct(s.array_layout.shape, s.dtype.dtype) for k, s in storages.items()}
    jax.eval_shape(trace_function, shapes)
    return Explanation(tuple(observer.steps))
