"""Finds the line of PyTorch code that called an op."""

from __future__ import annotations

import contextlib
import os
import sys
from types import FrameType

import jax
import torch

from jaxstride._tensor.errors import PACKAGE

_TORCH, _TORCH_LAYERS = (os.path.dirname(module.__file__ or "") + os.sep for module in (torch, torch.nn.modules))


class SourceLocator:
    def __init__(self, entry_frame: FrameType) -> None:
        self._entry_id = id(entry_frame)  # Storing the frame itself would create a reference cycle.

    def find_caller_frame(self) -> FrameType:
        """The innermost frame of the user's own source, or else of PyTorch's layers."""
        frames, frame = [], sys._getframe(1)
        while frame.f_back and id(frame) != self._entry_id:
            if not frame.f_code.co_filename.startswith((PACKAGE, _TORCH, *jax.__path__, contextlib.__file__)):
                return frame
            frames.append(frame)
            frame = frame.f_back
        while frame.f_back and frame.f_code.co_filename.startswith((PACKAGE, *jax.__path__)):
            frame = frame.f_back
        return next((layer for layer in frames if layer.f_code.co_filename.startswith(_TORCH_LAYERS)), frame)

    def format_location(self, op: object) -> str:
        frame = self.find_caller_frame()
        return f"{op} at {frame.f_code.co_filename}:{frame.f_lineno}"

    def prefix_error_message(self, op: object, error: Exception) -> None:
        """Start the message with `op` and the caller's line. An outer op replaces the prefix of an inner one."""
        if error.args and isinstance(error.args[0], str):
            message = vars(error).setdefault("original_message", error.args[0])
            error.args = (f"{self.format_location(op)}: {message}", *error.args[1:])
