"""repr, the notebook display and explain."""

import re
from html.parser import HTMLParser

import jax
import numpy as np
import pytest
from support.layouts import DEGENERATE, LAYOUTS, make_sequence

import jaxstride as js


def test_repr_shows_only_what_is_not_plain():
    assert repr(js.arange(3)) == "tensor([0, 1, 2])"
    assert repr(js.tensor(0.5, dtype=js.bfloat16)) == "tensor(0.5, dtype=bfloat16)"
    assert repr(js.arange(6.0)[1::2]) == "tensor([1., 3., 5.], strides=(2,), format=gapped, offset=1)"
    assert repr(js.zeros(0, 2)) == "tensor([], shape=(0, 2))"
    assert repr(LAYOUTS["channels_last"](js)).endswith("strides=(60, 1, 15, 3), format=channels_last)")
    assert repr(js.ones(1, device="cpu:1")) == "tensor([1.], device='cpu:1')"


def test_repr_of_a_large_view_shows_its_real_edges():
    x = js.arange(9000).view(90, 100).t()[5:]
    expected = np.array2string(np.asarray(x), separator=", ", prefix="tensor(")
    assert repr(x).startswith(f"tensor({expected}, shape=(95, 90)")


def test_repr_under_a_trace():
    visited = []
    jax.jit(lambda x: visited.extend([repr(x.t()), x._repr_html_(), f"{x.sum()}"]))(js.ones(2, 3))
    assert "strides=(1, 3)" in visited[0] and all("Tracer" in s or "~float32" in s or "float32[" in s for s in visited)


@pytest.mark.parametrize("layout", LAYOUTS | DEGENERATE)
def test_the_picture_shows_each_position_of_storage(layout):
    x = (LAYOUTS | DEGENERATE)[layout](js)
    html = x._repr_html_()
    assert str(x.stride()) in html and len(html) < 40_000
    assert set(re.findall(r"<(\w+)", html)) <= {"div", "span", "b", "pre"}  # JupyterLab keeps these in any notebook,
    assert "hsl" not in html  # but not such colours.
    positions = x.storage_offset() + np.tensordot(x.stride(), np.indices(x.shape), 1).ravel()
    cells = re.findall(r"position (\d+): (\d+) element\(s\), first (\d+)", html)
    assert bool(cells) == bool(x.numel())
    for position, count, first in np.array(cells, int).reshape(-1, 3):
        assert (count, first) == ((positions == position).sum(), (positions == position).argmax())
    assert ("red: shared" in html) == (layout == "expanded")
    assert ("dashed: gap" in html) == (layout in ("gapped", "offset", "empty"))


def run_pipeline(x, out):
    flat = x.flatten(2)
    y = js.add(x, js.randn_like(x), out=out)
    z = js.cat([y, x.contiguous()], 1)
    return js.neg(z[0], out=js.empty(0)), flat


def test_explain_lists_each_op_without_running_a_kernel(compilations):
    x, out = LAYOUTS["channels_last"](js), js.empty(2, 3, 4, 5, memory_format=js.channels_last)
    js.manual_seed(0)
    with compilations as count:
        report = js.explain(run_pipeline, x, js.donate(out))
    assert count() == 0 and not out.any()
    assert js.equal(js.rand(2), js.rand(2, generator=js.Generator().manual_seed(0)))
    first = run_pipeline.__code__.co_firstlineno
    assert [(s.op, s.line - first, s.is_view, s.bytes, s.out, s.loses_channels_last) for s in report] == [
        ("flatten", 1, True, 0, None, False),
        ("randn_like", 2, False, 480, None, False),
        ("add", 2, False, 480, "kept", False),
        ("contiguous", 3, False, 480, None, True),
        ("cat", 3, False, 960, None, True),
        ("getitem", 4, True, 0, None, False),
        ("empty", 4, False, 0, None, False),
        ("neg", 4, False, 480, "restrided", False),
    ]
    assert {step.file for step in report} == {__file__}
    assert f"test_display.py:{first + 3}" in str(report) and "(60, 1, 15, 3) channels_last" in str(report)


def test_explain_sees_into_jitted_functions_and_keeps_offsets():
    step, x = jax.jit(lambda t: t.t() + 1), make_sequence(js, 3, 4)[1:]
    step(x)
    view, add = js.explain(step, x)
    assert (view.op, view.inputs[0].offset, add.op, add.outputs[0].strides) == ("t", 4, "add", (1, 4))


def test_file_names_stay_text_in_html():
    namespace = {}
    exec(compile("def f(x): return -x", "<img src=x onerror=alert(1)>.py", "exec"), namespace)
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(js.explain(namespace["f"], js.ones(1))._repr_html_())
    parser.feed(jax.tree.map(lambda _: "<script>", js.ones(1))._repr_html_())
    assert "td" in tags and not {"img", "script"} & set(tags)
