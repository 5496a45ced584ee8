"""Declares the pointwise ops that differ only in their formula."""

from __future__ import annotations

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS, OpFunction
from jaxstride._kernel.arrays import is_number
from jaxstride._kernel.elementwise import Rule, pointwise
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.variants import Formula

EITHER_NUMBER = Rule.NUMBER_FIRST | Rule.NUMBER_SECOND


def check_numbers(first: Operand, second: Operand, rule: Rule) -> None:
    accepted = {
        (True, False): Rule.NUMBER_FIRST | Rule.TWO_NUMBERS,
        (False, True): Rule.NUMBER_SECOND | Rule.TWO_NUMBERS,
        (True, True): Rule.TWO_NUMBERS,
    }.get((is_number(first), is_number(second)))
    if accepted and not accepted & rule:
        raise TypeError("got a number where it needs a Tensor. Convert it with js.tensor().")


def make_unary_op(
    name: str, formula: Formula, doc: str, kinds: str = "fc", rule: Rule = Rule.TO_FLOAT, method: bool = True
) -> OpFunction[[Tensor], Tensor]:
    """Declare a function and method of one tensor."""

    def run_op(input: Tensor) -> Tensor:
        return pointwise(formula, input, kinds=kinds, rule=rule)

    return op(
        run_op,
        name=name,
        doc=doc,
        method=method,
        out=CASTS if rule & (Rule.TO_FLOAT | Rule.ANY_OUT) else None,
        is_pointwise=True,
    )


def make_binary_op(
    name: str, formula: Formula, doc: str, kinds: str = "bifc", rule: Rule = Rule.SAME, method: bool = True
) -> OpFunction[[Operand, Operand], Tensor]:
    """Declare a function and method of two tensors or numbers."""

    def run_op(input: Operand, other: Operand) -> Tensor:
        check_numbers(input, other, rule)
        return pointwise(formula, input, other, kinds=kinds, rule=rule)

    return op(run_op, name=name, doc=doc, method=method, out=CASTS, is_pointwise=True)
