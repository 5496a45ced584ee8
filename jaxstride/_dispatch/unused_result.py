"""Inspects the caller's bytecode to detect a discarded result, which would lose a write."""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import inspect
import itertools
import linecache
import sys
from types import CodeType, FrameType
from typing import Any

from jaxstride._tensor.errors import PACKAGE


@functools.lru_cache(maxsize=1024)
def _find_discarding_offsets(code: CodeType) -> frozenset[int]:
    """The offsets of the calls after which the interpreter drops the result, and of their inline caches."""
    instructions = list(dis.get_instructions(code))
    at = {instruction.offset: instruction for instruction in instructions}
    offsets: set[int] = set()
    for call, following in itertools.pairwise(instructions):
        reached = at[following.argval] if following.opname == "JUMP_FORWARD" else following
        if call.opname.startswith("CALL") and reached.opname == "POP_TOP":
            offsets.update(range(call.offset, following.offset, 2))
    return frozenset(offsets)


def find_discarding_frame() -> FrameType | None:
    """The user's frame, if it is about to drop what the library returns."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return frame if frame and is_result_discarded(frame) else None


def is_result_discarded(frame: FrameType) -> bool:
    """Whether `frame` drops the result of the call that it is making."""
    return frame.f_lasti in _find_discarding_offsets(frame.f_code)


def _get_names(instruction: dis.Instruction) -> tuple[list[str], list[str]]:
    """The variables that an instruction stores, and those that it then loads."""
    opname, names = instruction.opname, instruction.argval
    names = list(names) if isinstance(names, tuple) else [names]
    if not opname.startswith(("LOAD_FAST", "LOAD_NAME", "STORE_FAST", "STORE_NAME")):
        return [], []
    store_count = opname.count("STORE")
    return names[:store_count], names[store_count:]


def _is_read_later(instructions: list[dis.Instruction], store_index: int, name: str) -> bool:
    indices = {instruction.offset: i for i, instruction in enumerate(instructions)}
    pending, visited = [store_index + 1], set()
    while pending:
        if (i := pending.pop()) in visited or i == len(instructions):
            continue
        visited.add(i)
        stores, loads = _get_names(instruction := instructions[i])
        if name in loads and name not in stores:
            return True
        if name not in stores:
            pending += [indices[instruction.argval]] if instruction.opcode in dis.hasjrel else []
            pending += [] if instruction.opname.startswith(("JUMP", "RETURN_VALUE", "RETURN_CONST")) else [i + 1]
    return name in _get_names(instructions[store_index])[1]


@functools.lru_cache(maxsize=1024)
def describe_assignment(code: CodeType, offset: int) -> tuple[str, bool, bool] | None:
    """For the `+=` at `offset`, if it rebinds a parameter or a loop variable.

    Returns the variable's name, whether it is a loop variable, and whether the new value is ever read.
    """
    instructions = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    store_index = next((i for i, x in enumerate(instructions) if x.offset > offset), 0)
    if instructions[store_index - 1].opname != "BINARY_OP" or not (stores := _get_names(instructions[store_index])[0]):
        return None
    name, is_loop_variable, is_in_header = stores[0], False, False
    for instruction in instructions[:store_index]:
        if name in _get_names(instruction)[0]:
            is_loop_variable = is_in_header
        is_header_part = instruction.opname in ("STORE_FAST", "STORE_FAST_STORE_FAST", "STORE_NAME", "UNPACK_SEQUENCE")
        is_in_header = instruction.opname == "FOR_ITER" or (is_in_header and is_header_part)
    is_reassigned = any(name in _get_names(instruction)[0] for instruction in instructions[:store_index])
    is_parameter = name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] and not is_reassigned
    if not (is_loop_variable or is_parameter):
        return None
    return name, is_loop_variable, _is_read_later(instructions, store_index, name)


def _rewrite_statement(frame: FrameType, is_view: bool) -> str:
    position: Any = inspect.getframeinfo(frame, 0).positions
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    call = ast.parse(ast.get_source_segment(source, position) or "", mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError
    (keyword,) = (keyword for keyword in call.keywords if keyword.arg == "out")
    out = keyword.value
    if isinstance(out, ast.Call) and ast.unparse(out.func).endswith("donate"):
        (out,) = out.args
    if isinstance(out, ast.Subscript) and is_view:
        call.keywords.remove(keyword)
        base = ast.unparse(out.value)
        return f"{base} = {base}.at{ast.unparse(out).removeprefix(base)}.set({ast.unparse(call)})"
    return f"{'result' if isinstance(out, ast.Call) else ast.unparse(out)} = {ast.unparse(call)}"


def make_lost_write_error(frame: FrameType, op: str, is_view: bool) -> TypeError:
    line = f"o = js.{op}(..., out=o)"
    with contextlib.suppress(IndexError, SyntaxError, ValueError):  # The source may be missing or changed.
        line = _rewrite_statement(frame, is_view)
    return TypeError(
        "tensors are immutable, so out= returns its result, which this statement drops. "
        f"Write {line}, or use js.functionalize(fn) instead."
    )
