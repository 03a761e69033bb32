"""How loops are compiled. Kernels are cached on disk and release the interpreter lock.

The first run after an install compiles them, so keep each to plain loops over scalars: array
expressions, sorting and allocation inside a kernel cost seconds of compile time.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _QuickCache(FunctionCache):
    """Before it loads a kernel, numba imports all that it can compile, and SciPy. Only compiling needs that."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that allocates nothing, so that arrays need no reference counts."""
    compiled: Any = njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _QuickCache(function)
    return cast(Callable[..., Any], compiled)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into each of them."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Callable[..., Any], njit(**options)(function))


def formula(function: Function) -> Function:
    """Python calls it on whole arrays, and a kernel on single numbers."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, bits: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    place = builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])
    return builder.bitcast(place, ir.IntType(bits).as_pointer())


def _load_byte(_typing: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.load(_pointer(context, builder, signature, arguments, 8)), ir.IntType(64))

    return types.int64(data, at), generate


def _load_word(_typing: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, 64), align=1)

    return types.uint64(data, at), generate


def _store_word(_typing: Any, data: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, 64), align=1)
        return context.get_dummy_value()

    return types.void(data, at, types.uint64), generate


def _prefetch(_typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, int32 = _pointer(context, builder, signature, arguments, 8), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return types.void(array, at), generate


def _lowest_bit(_typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


# Single machine instructions, for use inside kernels. The caller checks bounds.
load_byte: Callable[..., Any] = intrinsic(_load_byte)  # (data, at): data[at] as a plain integer
load_word: Callable[..., Any] = intrinsic(_load_word)  # (data, at): eight bytes, little-endian
store_word: Callable[..., Any] = intrinsic(_store_word)  # (data, at, word)
prefetch: Callable[..., Any] = intrinsic(_prefetch)  # (array, at): start bringing array[at] into the cache
lowest_bit: Callable[..., Any] = intrinsic(_lowest_bit)  # (word): the index of its lowest set bit
