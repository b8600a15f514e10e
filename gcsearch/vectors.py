"""Pieces of LLVM IR that the hand-vectorised kernels share."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

_INT = ir.IntType(32)


def as_arrays(context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """An intrinsic's array arguments, with their ``data`` and ``shape``."""
    pairs = zip(kinds, values, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def pick(builder: Any, left: Any, right: Any, lanes: Sequence[int]) -> Any:
    """A vector of the given lanes. Those of ``right`` are numbered on from those of ``left``."""
    return builder.shuffle_vector(left, right, ir.VectorType(_INT, len(lanes))(list(lanes)))


def repeated(builder: Any, number: Any, count: int) -> Any:
    """A vector with one number in all ``count`` lanes."""
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INT(0))
    return pick(builder, first, first, [0] * count)
