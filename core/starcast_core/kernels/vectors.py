"""Explicit SIMD for numba kernels: a vector of float32, which LLVM fits to the processor.

Offsets count elements of a contiguous float32 array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

LANES = 16 if "+avx512f" in _FEATURES else 8
"""Eight accumulators of this length fit the registers of AVX-512, AVX2 and NEON alike."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


vector = _VectorType(f"float32x{LANES}")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *arguments)` into a function for kernels. Arrays arrive as pointers."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            ]
            result = emit(builder, *values)
            return context.get_dummy_value() if returns is types.none else result

        def typed(_context: Any, *arguments: Any) -> Any:
            return returns(types.StarArgTuple.from_types(arguments)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typed)

    return decorate


def _address(builder: Any, array: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), _VECTOR.as_pointer())


def _load(builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(_address(builder, array, offset), align=4)


def _store(builder: Any, array: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, array, offset), align=4)


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


load = _instruction(vector)(_load)
store = _instruction(types.none)(_store)
splat = _instruction(vector)(_splat)


@_instruction(vector)
def load_bytes(builder: Any, array: Any, offset: Any) -> Any:
    """`load`, from an int8 array."""
    kind = ir.VectorType(ir.IntType(8), LANES)
    address = builder.bitcast(builder.gep(array, [offset]), kind.as_pointer())
    return builder.sitofp(builder.load(address, align=1), _VECTOR)


@_instruction(types.none)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Begin to bring this element of an array of any type into the processor's cache."""
    address = builder.bitcast(builder.gep(array, [offset]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])


@_instruction(vector)
def zeros(builder: Any) -> Any:
    """A vector of zeros."""
    return _VECTOR(None)


@_instruction(vector)
def broadcast(builder: Any, array: Any, offset: Any) -> Any:
    """A vector that has this one element of the array in every lane."""
    return _splat(builder, builder.load(builder.gep(array, [offset])))


@_instruction(vector)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """The larger in each lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(vector)
def inverse_root(builder: Any, value: Any) -> Any:
    """`1 / sqrt(value)`, finite even where rounding has made a pivot negative."""
    positive = _call(builder, "maxnum", value, _VECTOR([1e-6] * LANES))
    return builder.fdiv(_VECTOR([1.0] * LANES), _call(builder, "sqrt", positive))


@_instruction(types.float32)
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    half = LANES
    while half := half // 2:
        partners = [lane ^ half for lane in range(LANES)]
        value = builder.fadd(value, _shuffle(builder, value, value, partners))
    return builder.extract_element(value, _INDEX(0))


@_instruction(types.none)
def transpose(
    builder: Any, source: Any, start: Any, step: Any, target: Any, place: Any, stride: Any
) -> None:
    """Copy a square of LANES rows, which lie `step` apart, to columns that lie `stride` apart."""

    def offsets(first: Any, apart: Any) -> list[Any]:
        return [builder.add(first, builder.mul(apart, apart.type(n))) for n in range(LANES)]

    half = LANES // 2
    zipped = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    rows = [_load(builder, source, offset) for offset in offsets(start, step)]
    for _ in range(half.bit_length()):
        rows = [
            _shuffle(builder, a, b, [lane + shift for lane in zipped])
            for a, b in zip(rows[:half], rows[half:], strict=True)
            for shift in (0, half)
        ]
    for offset, row in zip(offsets(place, stride), rows, strict=True):
        _store(builder, target, offset, row)


def _define(operation: Any, name: str) -> None:
    """Let kernels use this Python operator on two vectors, as the LLVM instruction `name`."""
    apply = _instruction(vector)(
        lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])
    )
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == vector else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.iadd, "fadd")
_define(operator.isub, "fsub")
