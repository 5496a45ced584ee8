"""Errors that name their op, and warnings that point at the user's line."""

from __future__ import annotations

import os
import re
import sys
import warnings
from types import FrameType

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_BUILTIN_ERRORS = (RuntimeError, NotImplementedError, IndexError, ValueError, TypeError, OverflowError, BufferError)


def prefix_error_message(name: str, error: Exception) -> None:
    """Start the message with the op's `name`. An outer op replaces the prefix of an inner one."""
    is_for_jax = type(error) in _BUILTIN_ERRORS or type(error).__module__.startswith("jaxstride.")
    if is_for_jax and error.args:
        # Python's errors about arguments start with the name of the op's body.
        message = error.__dict__.setdefault("original_message", re.sub(r"^[\w.<>]+\(\) ", "", str(error.args[0])))
        error.args = (f"{name}: {message}",)


def get_library_frames() -> list[FrameType]:
    """The library's frames from the caller's outward, up to the one that the user called."""
    frames = [sys._getframe(1)]
    while (outer := frames[-1].f_back) and outer.f_code.co_filename.startswith(PACKAGE):
        frames.append(outer)
    return frames


def warn_user(message: str, levels_up: int = 0) -> None:
    warnings.warn(message, UserWarning, stacklevel=len(get_library_frames()) + 1 + levels_up)


class LinAlgError(RuntimeError):
    """A matrix is singular, or not positive-definite."""
