"""A numba type for WIDTH numbers that are computed as one, in whatever registers the processor has.

LLVM vectorises a long loop by itself. Across a short one it would spend more on its tests than it saves.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(types.Type):
    """Arithmetic takes lanes or a number on either side."""


LANES = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous float64 array (..., WIDTH), counted flat. Bounds are not checked."""

    def build(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=8)

    return LANES(array, types.int64), build


def _store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """The reverse of ``load``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, LANES), build


def _widen(builder: Any, value: Any) -> Any:
    if value.type == VECTOR:
        return value
    first = builder.insert_element(VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _fill(_: Any, number: Any) -> Any:
    return LANES(types.float64), lambda _, builder, signature, arguments: _widen(builder, *arguments)


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Any:
        def build(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return instruction(builder, *(_widen(builder, argument) for argument in arguments))

        return LANES(*(LANES if side == LANES else types.float64 for side in (left, right))), build

    return intrinsic(typed)


def _arithmetic(name: str, symbol: Any) -> None:
    compute = _binary(lambda builder, *sides: getattr(builder, name)(*sides, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: compute(a, b)) if LANES in (a, b) else None)


load: Any = intrinsic(_load)
fill: Any = intrinsic(_fill)
store: Any = intrinsic(_store)
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
for _name, _symbol in (("fadd", operator.add), ("fsub", operator.sub), ("fmul", operator.mul)):
    _arithmetic(_name, _symbol)
