"""The HTML representation of a Tensor, with a diagram of its storage."""

from __future__ import annotations

import colorsys
import html

import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._display.text import format_values, get_format_name
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout.core import Layout

_MAX_CELLS, _COLUMNS = 128, 32
# In a notebook that is not trusted, JupyterLab removes SVG, style sheets and colours such as hsl().
_CELL_TEMPLATE = (
    "display:inline-block;box-sizing:border-box;width:21px;height:18px;margin:1px;text-align:center;vertical-align:top;"
)


def _compute_occupancy(layout: Layout, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """For the first `cells` storage positions from the offset: the number of elements at each, and the first of them.

    The work depends on `cells` and the rank, not on the number of elements.
    """
    counts, first = np.zeros(cells), np.full(cells, np.inf)
    if layout.numel and cells:
        counts[0], first[0] = 1, 0
    for (size, stride), weight in zip(layout.dims, Layout.contiguous(layout.shape).strides, strict=True):
        if not stride:
            counts *= size
            continue
        old_counts, old_first = counts.copy(), first.copy()
        for step, shift in enumerate(range(stride, min(size * stride, cells), stride), 1):
            counts[shift:] += old_counts[:-shift]
            first[shift:] = np.minimum(first[shift:], old_first[:-shift] + float(step * weight))
    return counts, first


def _render_cell(position: int, count: float, first: float, layout: Layout) -> str:
    if not count:
        return f'<span style="{_CELL_TEMPLATE}border:1px dashed #888">&nbsp;</span>'
    hue = (260 - 230 * first / max(layout.numel - 1, 1)) / 360
    color = f"#{bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, 0.55, 0.75)).hex()}73"
    border = "2px solid #e5484d" if count > 1 else f"1px solid {color}"
    title = f"position {position}: {count:.0f} element(s), first {first:.0f}"
    label = f"{first:.0f}" if first < 1000 else "&nbsp;"
    return f'<span title="{title}" style="{_CELL_TEMPLATE}background-color:{color};border:{border}">{label}</span>'


def render_storage(layout: Layout, size: int) -> str:
    """One cell for each storage position, from near the layout's offset."""
    start = max(min(layout.offset - _COLUMNS // 4, size - _MAX_CELLS), 0)
    visible = max(min(size - start, _MAX_CELLS), 0)
    leading_count = min(layout.offset - start, visible)
    counts, first = (np.pad(a, (leading_count, 0)) for a in _compute_occupancy(layout, visible - leading_count))
    cells = [_render_cell(start + i, counts[i], first[i], layout) for i in range(visible)]
    rows = "".join(f"<div>{''.join(cells[i : i + _COLUMNS])}</div>" for i in range(0, visible, _COLUMNS))
    extent = f"positions {start} to {start + visible - 1} of {size}" if visible < size else f"{size} positions"
    legend = "numbers and colours give the row-major index"
    legend += "; dashed: gap" * bool((counts == 0).any()) + "; red: shared" * bool((counts > 1).any())
    return (
        f'<div style="font-size:9px;line-height:15px;margin-top:4px">{rows}</div>'
        f'<div style="opacity:0.7;font-size:11px;margin-bottom:4px">storage, {extent}; {legend}</div>'
    )


@op(kind="composite", method=True)
def _repr_html_(self: Tensor) -> str:
    layout = self._layout
    fields = {
        "shape": layout.shape,
        "strides": layout.strides,
        "offset": layout.offset,
        "format": get_format_name(layout),
        "dtype": self.dtype.name,
    }
    header = "".join(
        f'<span style="margin-right:1.2em;white-space:nowrap"><span style="opacity:.7">{name}'
        f"</span> <b>{html.escape(str(value))}</b></span> "
        for name, value in fields.items()
    )
    # Colours are inherited or translucent, so that both light and dark themes read well.
    return (
        '<div style="font:12px/1.5 monospace;border-left:3px solid #8886;padding:2px 10px">'
        f"<div>{header}</div>{render_storage(layout, self._storage.size)}"
        '<pre style="margin:0;max-height:16em;overflow:auto;background:none;color:inherit">'
        f"{html.escape(format_values(self, ''))}</pre></div>"
    )
