"""Sixteen numbers as one value in a kernel, with the arithmetic of a NumPy array.

numba vectorises only the simplest loops by itself. The IR here names no processor: LLVM lowers it
to whatever registers there are. An array's last axis must be contiguous. No index is checked.
"""

import operator
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from gcsearch.vectors import pick, repeated

LANES = 16


class Lanes(types.Type):  # type: ignore[misc]
    """The numba type of `LANES` values: float32, int32 or bool."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _InRegisters(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _vector(manager.lookup(kind.dtype).get_value_type()))


@intrinsic
def zeros(_typing: Any, shape: Any) -> Any:
    """An array of float32 `Lanes`, on the stack or in registers. Never call this in a loop."""
    kind = types.Array(Lanes(types.float32), len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sides = _integers(context, builder, shape, arguments[0])
        item = context.get_constant(types.intp, 4 * LANES)
        *strides, size = accumulate(sides[::-1], builder.mul, initial=item)
        room = builder.alloca(cgutils.int8_t, size)
        room.align = 4 * LANES
        cgutils.memset(builder, room, size, 0)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(room, array.data.type)
        return populate_array(array, data, sides, strides[::-1], item, None)._getvalue()

    return kind(shape), generate


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """The values from ``array[index]`` onward."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, index), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, values: Any) -> Any:
    """Write from ``array[index]`` onward, converting as NumPy would."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, result = _address(context, builder, signature, arguments), arguments[2]
        if values.dtype != array.dtype:
            conversions = {types.boolean: "zext", types.int32: "sitofp", types.float32: "fptosi"}
            result = getattr(builder, conversions[values.dtype])(result, address.type.pointee)
        builder.store(result, address, align=1)

    return types.void(array, index, values), generate


@intrinsic
def sum_fours(_typing: Any, array: Any, index: Any) -> Any:
    """The sum of each four neighbouring values, in the four `Lanes` from ``array[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = list(map(builder.load, _rows(context, builder, signature, arguments, 4)))
        while len(sums) > 1:
            sums = list(map(builder.fadd, *_unzip(builder, sums)))
        return sums[0]

    return array.dtype(array, index), generate


@intrinsic
def transpose(_typing: Any, array: Any, index: Any) -> Any:
    """Transpose the square of `LANES` `Lanes` from ``array[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = _rows(context, builder, signature, arguments, LANES)
        values = list(map(builder.load, rows))
        for _ in range(LANES.bit_length() - 1):  # Each round turns an index's bits by one place.
            evens, odds = _unzip(builder, values)
            values = evens + odds
        for row, value in zip(rows, values, strict=True):
            builder.store(value, row)

    return types.void(array, index), generate


@intrinsic
def repeat(_typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return repeated(builder, arguments[0], LANES)

    return Lanes(number)(number), generate


@intrinsic
def greatest(_typing: Any, values: Any) -> Any:
    """The greatest of float `Lanes`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (best,) = arguments
        for _ in range(LANES.bit_length() - 1):
            (evens,), (odds,) = _unzip(builder, [best, best])
            best = _greater(builder, evens, odds)
        return builder.extract_element(best, cgutils.int32_t(0))

    return values.dtype(values), generate


@intrinsic
def find(_typing: Any, values: Any, number: Any) -> Any:
    """The first of float `Lanes` that holds ``number``, or else `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        equal = builder.fcmp_ordered("==", arguments[0], repeated(builder, arguments[1], LANES))
        first = builder.cttz(builder.bitcast(equal, ir.IntType(LANES)), cgutils.false_bit)
        return builder.zext(first, cgutils.intp_t)

    return types.intp(values, values.dtype), generate


def _vector(element: Any) -> Any:
    return ir.VectorType(element, LANES)


def _integers(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    parts = zip(cgutils.unpack_tuple(builder, values), kinds, strict=True)
    return [context.cast(builder, *part, types.intp) for part in parts]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = _integers(context, builder, signature.args[1], arguments[1])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    if isinstance(kind.dtype, Lanes):
        return first
    return builder.bitcast(first, _vector(context.get_data_type(kind.dtype)).as_pointer())


def _rows(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> list[Any]:
    first = _address(context, builder, signature, arguments)
    return [builder.gep(first, [cgutils.int32_t(row)]) for row in range(count)]


def _unzip(builder: Any, rows: list[Any]) -> list[list[Any]]:
    """The even lanes of all the rows, and the odd ones."""
    pairs = list(zip(rows[::2], rows[1::2], strict=True))
    return [[pick(builder, *pair, range(odd, 2 * LANES, 2)) for pair in pairs] for odd in (0, 1)]


def _define(functions: list[Any], emit: Callable[..., Any], gives: Any = None) -> None:
    """Teach numba a function of two `Lanes`. Either may be a number, which takes their type."""

    def result(left: Any, right: Any) -> Lanes | None:
        kinds = {kind.dtype for kind in (left, right) if isinstance(kind, Lanes)}
        return Lanes(gives or kinds.pop()) if len(kinds) == 1 else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        dtype = next(kind.dtype for kind in signature.args if isinstance(kind, Lanes))
        left, right = (
            value
            if isinstance(kind, Lanes)
            else repeated(builder, context.cast(builder, value, kind, dtype), LANES)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        return emit(builder, left, right)

    for function in functions:
        type_callable(function)(lambda _: result)
        for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
            lower_builtin(function, *kinds)(generate)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        if left.type.element == ir.FloatType():
            return getattr(builder, "f" + name)(left, right, flags=["contract"])
        return getattr(builder, name)(left, right)

    return emit


def _exceeds(builder: Any, left: Any, right: Any) -> Any:
    return builder.fcmp_ordered(">", left, right)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_exceeds(builder, left, right), left, right)


def _define_for_floats(function: Any, name: str) -> None:
    """Teach numba a function of one `Lanes` that LLVM knows by ``name``."""
    type_callable(function)(lambda _: lambda kind: kind if isinstance(kind, Lanes) else None)

    @lower_builtin(function, Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        known = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(known, arguments)


_define([operator.add, operator.iadd], _arithmetic("add"))
_define([operator.sub], _arithmetic("sub"))
_define([operator.mul], _arithmetic("mul"))
_define([operator.truediv], _arithmetic("div"))
_define([operator.and_], ir.IRBuilder.and_)
_define([operator.gt], _exceeds, types.boolean)
_define([operator.lt], lambda builder, a, b: _exceeds(builder, b, a), types.boolean)
_define([max], _greater)
_define([min], lambda builder, a, b: builder.select(_exceeds(builder, b, a), a, b))
_define_for_floats(abs, "fabs")
_define_for_floats(np.sqrt, "sqrt")
