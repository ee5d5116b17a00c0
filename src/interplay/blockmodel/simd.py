"""Pointers and SIMD vectors of float32 for numba, which keeps whole rows of θ in registers with them.

LLVM lowers the vectors to whatever the processor has, so nothing here requires AVX.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils


def _detect_avx512() -> bool:
    config: Any = numba.config  # Its attributes are set at run time.
    if config.CPU_FEATURES is not None:  # NUMBA_CPU_NAME or NUMBA_CPU_FEATURES overrides the host's.
        return "+avx512f" in config.CPU_FEATURES
    return bool(config.ENABLE_AVX and binding.get_host_cpu_features().get("avx512f"))


#: A vector's width is a multiple of this number of floats.
LANES = 8
#: Only speed depends on it. Numba keeps a cache for each kind of processor.
HAS_AVX512 = _detect_avx512()

_INT32 = ir.IntType(32)
_ALLOW_FMA = ("contract",)

# Callers omit an intrinsic's first argument, which a type checker cannot follow.
intrinsic: Any = extending.intrinsic
Intrinsic = tuple[Any, Callable[..., Any]]


class Vector(types.Type):
    """`width` floats, a number that is fixed at compile time."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")

    def build_llvm_type(self) -> ir.Type:
        """Lay the floats out in registers of 16, as AVX-512 has them, and one of 8 for any remainder."""
        lane_counts = [min(2 * LANES, self.width - start) for start in range(0, self.width, 2 * LANES)]
        return ir.LiteralStructType([ir.VectorType(ir.FloatType(), count) for count in lane_counts])


@extending.register_model(Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.build_llvm_type())


def _define_intrinsic(signature: Any, emit_code: Callable[..., Any]) -> Intrinsic:
    """Define an intrinsic whose code is `emit_code(builder, *arguments)`."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = emit_code(builder, *arguments)
        return context.get_dummy_value() if value is None else value

    return signature, generate_code


def _extract_registers(builder: Any, aggregate: Any) -> list[Any]:
    return [builder.extract_value(aggregate, index) for index in range(len(aggregate.type))]


def _locate_registers(builder: Any, pointer: Any, offset: Any, vector: Any) -> list[Any]:
    start = builder.gep(pointer, [offset])
    return [
        builder.bitcast(builder.gep(start, [_INT32(2 * LANES * index)]), register.as_pointer())
        for index, register in enumerate(vector.type)
    ]


def _shuffle_lanes(builder: Any, register: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(register, register, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def _add_halves(builder: Any, register: Any, lane_count: int) -> Any:
    """Add the two halves of a register until it has `lane_count` lanes."""
    while (half := register.type.count // 2) >= lane_count:
        low, high = (_shuffle_lanes(builder, register, range(start, start + half)) for start in (0, half))
        register = builder.fadd(low, high)
    return register


def _emit_load(builder: Any, pointer: Any, offset: Any, like: Any) -> Any:
    pointers = _locate_registers(builder, pointer, offset, like)
    return cgutils.pack_struct(builder, [builder.load(pointer, align=4) for pointer in pointers])


def _emit_store(builder: Any, pointer: Any, offset: Any, vector: Any) -> None:
    pointers = _locate_registers(builder, pointer, offset, vector)
    for register, register_pointer in zip(_extract_registers(builder, vector), pointers, strict=True):
        builder.store(register, register_pointer, align=4)


def _emit_scaled_sum(builder: Any, a: Any, x: Any, y: Any) -> Any:
    first_lane = builder.insert_element(x.type.elements[0](None), a, _INT32(0))
    sums = []
    for u, v in zip(_extract_registers(builder, x), _extract_registers(builder, y), strict=True):
        scale = _shuffle_lanes(builder, first_lane, [0] * u.type.count)
        sums.append(builder.fadd(builder.fmul(scale, u, flags=_ALLOW_FMA), v, flags=_ALLOW_FMA))
    return cgutils.pack_struct(builder, sums)


def _emit_accumulation(builder: Any, pointer: Any, offset: Any, a: Any, x: Any) -> None:
    y = _emit_load(builder, pointer, offset, x)
    _emit_store(builder, pointer, offset, _emit_scaled_sum(builder, a, x, y))


def _emit_dot(builder: Any, x: Any, y: Any) -> Any:
    pairs = zip(_extract_registers(builder, x), _extract_registers(builder, y), strict=True)
    total, *products = (builder.fmul(u, v, flags=_ALLOW_FMA) for u, v in pairs)
    for product in products:
        total = builder.fadd(_add_halves(builder, total, product.type.count), product, flags=_ALLOW_FMA)
    return builder.extract_element(_add_halves(builder, total, 1), _INT32(0))


@intrinsic
def offset_pointer(_: Any, memory: Any, offset: Any) -> Intrinsic:
    """Return a pointer `offset` items past the start of `memory`, a contiguous array or a pointer."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(memory, types.Array):
            start = context.make_array(memory)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(memory.dtype)(memory, types.intp), generate_code


@intrinsic
def make_zeros(_: Any, width_tuple: Any) -> Intrinsic:
    """Make a vector of LANES zeros for each item of a tuple, whose length numba knows at compile time."""
    vector = Vector(LANES * len(width_tuple))
    return _define_intrinsic(vector(width_tuple), lambda *_: vector.build_llvm_type()(None))


@intrinsic
def load_vector(_: Any, pointer: Any, offset: Any, like: Any) -> Intrinsic:
    """Load the vector that starts `offset` floats past `pointer` and has the width of `like`."""
    return _define_intrinsic(like(pointer, types.intp, like), _emit_load)


@intrinsic
def store_vector(_: Any, pointer: Any, offset: Any, vector: Any) -> Intrinsic:
    """Store `vector` at `offset` floats past `pointer`."""
    return _define_intrinsic(types.void(pointer, types.intp, vector), _emit_store)


@intrinsic
def add_scaled(_: Any, a: Any, x: Any, y: Any) -> Intrinsic:
    """Compute a·x + y for a scalar a, as BLAS axpy does."""
    return _define_intrinsic(y(types.float32, x, y), _emit_scaled_sum)


@intrinsic
def accumulate_vector(_: Any, pointer: Any, offset: Any, a: Any, x: Any) -> Intrinsic:
    """Add a·x to the vector at `offset` floats past `pointer`."""
    return _define_intrinsic(types.void(pointer, types.intp, types.float32, x), _emit_accumulation)


@intrinsic
def compute_dot(_: Any, x: Any, y: Any) -> Intrinsic:
    """Compute the dot product ⟨x, y⟩."""
    return _define_intrinsic(types.float32(x, y), _emit_dot)
