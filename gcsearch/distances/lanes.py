"""The innermost loop of patch matching, in vector instructions.

numba does not vectorise this loop by itself. The IR here names no processor: LLVM lowers it to
``vpdpwssd`` or ``pmaddwd`` on x86, and to widening multiplies elsewhere.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcsearch.vectors import as_arrays, pick, repeated

LANES = 16
"""Source features that are matched at once."""
STRIDE = 8
"""Target features that are matched at once, to hide the latency of each sum."""

_INT = ir.IntType(32)
_SUMS = ir.VectorType(_INT, LANES)
_PAIRS = ir.VectorType(ir.IntType(16), 2 * LANES)


def _pairwise_dots(builder: Any, left: Any, right: Any) -> Any:
    """Each lane holds two int16. Multiply them, and add the two products."""
    wide = ir.VectorType(_INT, 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(v, _PAIRS), wide) for v in (left, right)))
    halves = (pick(builder, products, products, range(odd, 2 * LANES, 2)) for odd in (0, 1))
    return builder.add(*halves)


@intrinsic
def least_sums(_typing: Any, sources: Any, targets: Any, offsets: Any, out: Any) -> Any:
    """Set ``out[s]`` to the least, over t, of ``offsets[t] + sources[:, s] . targets[t]``.

    All four are contiguous int32 arrays. Nothing is checked.

    Parameters
    ----------
    sources : (dims / 2, LANES)
    targets : (n_targets, dims / 2)
        Each int32 of these two is a pair of int16. `STRIDE` divides n_targets.
    offsets : (n_targets,)
    out : (LANES,)
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sources, targets, offsets, out = as_arrays(context, builder, signature.args, arguments)
        n_targets, n_pairs = cgutils.unpack_tuple(builder, targets.shape)
        index = n_pairs.type
        source_rows = builder.bitcast(sources.data, _SUMS.as_pointer())

        def everywhere(array: Any, at: Any) -> Any:
            return repeated(builder, builder.load(builder.gep(array.data, [at])), LANES)

        least = cgutils.alloca_once_value(builder, _SUMS([2**31 - 1] * LANES))
        with cgutils.for_range_slice(builder, index(0), n_targets, index(STRIDE)) as (first, _):
            rows = [builder.add(first, index(step)) for step in range(STRIDE)]
            sums = [cgutils.alloca_once_value(builder, everywhere(offsets, row)) for row in rows]
            with cgutils.for_range(builder, n_pairs) as pair:
                source = builder.load(builder.gep(source_rows, [pair.index]), align=4)
                for row, total in zip(rows, sums, strict=True):
                    target = everywhere(targets, builder.add(builder.mul(row, n_pairs), pair.index))
                    dots = _pairwise_dots(builder, source, target)
                    builder.store(builder.add(builder.load(total), dots), total)
            for total in sums:
                new, old = builder.load(total), builder.load(least)
                builder.store(builder.select(builder.icmp_signed("<", new, old), new, old), least)
        builder.store(builder.load(least), builder.bitcast(out.data, _SUMS.as_pointer()), align=4)

    return types.void(sources, targets, offsets, out), generate
