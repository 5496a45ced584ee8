"""Runs transformers' own logits processors in a compiled loop, where the sequence has no static length."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch

type Processor = Any  # transformers is imported only on use.
type Table = Any  # A processor's run-time argument: `Overwrites`, a tensor or None.

# These read only the scores.
_STATELESS = """EpsilonLogitsWarper EtaLogitsWarper InfNanRemoveLogitsProcessor LogitNormalization MinPLogitsWarper
    SuppressTokensLogitsProcessor TemperatureLogitsWarper TopKLogitsWarper TopPLogitsWarper TypicalLogitsWarper"""
# These read the tokens, counted from the end of the sequence.
_BY_HISTORY = "NoBadWordsLogitsProcessor NoRepeatNGramLogitsProcessor RepetitionPenaltyLogitsProcessor"
# These overwrite some scores, depending on the sequence's length.
_BY_LENGTH = """ForcedBOSTokenLogitsProcessor ForcedEOSTokenLogitsProcessor MinLengthLogitsProcessor
    MinNewTokensLengthLogitsProcessor SuppressTokensAtBeginLogitsProcessor"""


class Overwrites(NamedTuple):
    """What a processor does at each step."""

    rows: torch.Tensor  # Distinct rows of scores, with NaN where a score is unchanged.
    row_by_step: torch.Tensor


def _is_one_of(processor: object, names: str) -> bool:
    return type(processor).__module__.startswith("transformers.") and type(processor).__name__ in names.split()


def _tabulate_overwrites(
    processor: Processor, lengths: range, vocabulary_size: int, device: torch.device
) -> Overwrites:
    unchanged = torch.full((1, vocabulary_size), torch.nan, device=device)
    rows, row_by_step = [unchanged], []
    for length in lengths:
        row = processor(torch.zeros(1, length, dtype=torch.long, device=device), unchanged)
        if row is not unchanged and not torch.equal(row.view(torch.int32), rows[-1].view(torch.int32)):
            rows.append(row)
        row_by_step.append(0 if row is unchanged else len(rows) - 1)
    rows += [unchanged] * (-len(rows) % 4)  # One program then serves all prompts.
    return Overwrites(torch.cat(rows), torch.tensor(row_by_step))


class Processors:
    """Processors that compare equal if they compile to the same program. Those that read the length are None."""

    def __init__(self, processors: Sequence[Processor]) -> None:
        for processor in processors:
            if not _is_one_of(processor, f"{_STATELESS} {_BY_HISTORY} {_BY_LENGTH}"):
                raise NotImplementedError(
                    f"bridge.generate: a {type(processor).__name__} cannot run in a compiled loop. Drop its option, or "
                    'run the loop eagerly with bridge.module(model, method="generate").'
                )
        self._processors = [None if _is_one_of(x, _BY_LENGTH) else x for x in processors]
        self._key = tuple(x and (type(x), *_describe_settings(x)) for x in self._processors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Processors) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def apply(
        self, scores: torch.Tensor, history: torch.Tensor, step: torch.Tensor, tables: list[Table]
    ) -> torch.Tensor:
        """`history` ends with the last token, and is padded on the left with an id past the vocabulary."""
        for processor, table in zip(self._processors, tables, strict=True):
            if processor is None:
                row = table.rows[table.row_by_step[step]]
                scores = torch.where(row.isnan(), scores, row)
            elif _is_one_of(processor, _BY_HISTORY):
                processor = copy.copy(processor)  # It may cache tensors of this trace.
                if table is not None:
                    processor.prompt_ignore_length = (history.shape[1] - step - table).expand(len(history))
                scores = processor(history, torch.nn.functional.pad(scores, (0, 1)))[:, :-1]
            else:
                scores = processor(history, scores)
        return scores


def _describe_settings(processor: object) -> list[Hashable]:
    settings = (item for item in vars(processor).items() if item[0] != "prompt_ignore_length")
    return [(name, repr(x.tolist() if isinstance(x, torch.Tensor) else x)) for name, x in settings]


def tabulate_processors(
    processors: Sequence[Processor], lengths: range, vocabulary_size: int, device: torch.device
) -> list[Table]:
    """The run-time arguments of `Processors.apply`, where step `i` has a sequence of `lengths[i]` tokens."""

    def make_table(processor: Processor) -> object:
        if _is_one_of(processor, "RepetitionPenaltyLogitsProcessor"):  # How many tokens of each prompt it reads.
            ignored = processor.prompt_ignore_length
            return lengths[0] - torch.as_tensor(0 if ignored is None else ignored).reshape(-1)
        return (
            _tabulate_overwrites(processor, lengths, vocabulary_size, device)
            if _is_one_of(processor, _BY_LENGTH)
            else None
        )

    return list(map(make_table, processors))
