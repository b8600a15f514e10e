"""The innermost loop of a scan, in vector instructions.

numba cannot use bits as a mask by itself. The IR here names no processor: LLVM lowers it to masked
additions with AVX-512, and to comparisons elsewhere.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcsearch.vectors import as_arrays, pick, repeated

LINE = 64
"""Bytes of each list that are added at once: a cache line, whose sums stay in registers."""

_AHEAD = 8 * LINE  # The processor cannot foresee reads from so many lists in turn.
_LANES = 64
_INT = ir.IntType(32)
_MASK = ir.VectorType(ir.IntType(1), _LANES)
_HIGH_BIT_FIRST = [lane ^ 7 for lane in range(_LANES)]


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    for_reading, briefly, as_data = _INT(0), _INT(1), _INT(1)
    prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(prefetch, [address, for_reading, briefly, as_data])


@intrinsic
def add_line(_typing: Any, lists: Any, rows: Any, weights: Any, sums: Any, start: Any) -> Any:
    """Give each bit of a `LINE` from ``start`` the summed weights of the ``rows`` that set it.

    The arrays are contiguous. Nothing is checked.

    Parameters
    ----------
    lists : (n_lists, n_bytes)
    rows, weights : (n_terms,)
    sums : (8 * n_bytes,)
        Of the same type as ``weights``.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *arrays, start = arguments
        lists, rows, weights, sums = as_arrays(context, builder, signature.args[:-1], arrays)
        _, n_bytes = cgutils.unpack_tuple(builder, lists.shape)
        index = n_bytes.type
        vector = ir.VectorType(context.get_data_type(signature.args[3].dtype), _LANES)

        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(LINE // 8)]
        with cgutils.for_range(builder, rows.nitems) as term:
            row, weight = (builder.load(builder.gep(a.data, [term.index])) for a in (rows, weights))
            weight = repeated(builder, weight, _LANES)
            line = builder.gep(lists.data, [builder.add(builder.mul(row, n_bytes), start)])
            _prefetch(builder, builder.gep(line, [index(_AHEAD)]))
            words = builder.bitcast(line, ir.IntType(_LANES).as_pointer())
            for at, total in enumerate(totals):
                mask = builder.bitcast(
                    builder.load(builder.gep(words, [index(at)]), align=1), _MASK
                )
                addend = builder.select(mask, weight, vector(None))
                builder.store(builder.add(builder.load(total), addend), total)

        first = builder.gep(sums.data, [builder.mul(start, index(8))])
        targets = builder.bitcast(first, vector.as_pointer())
        for at, total in enumerate(totals):
            ordered = pick(builder, builder.load(total), vector(None), _HIGH_BIT_FIRST)
            builder.store(ordered, builder.gep(targets, [index(at)]), align=1)

    return types.void(lists, rows, weights, sums, types.intp), generate
