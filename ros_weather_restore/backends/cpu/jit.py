"""How Numba turns the CPU's kernels into LLVM bitcode.

A kernel runs without Numba's runtime, so it cannot allocate: no `np.empty`, array arithmetic or
copying of slices. It writes to its arguments, and takes working space from `scratch`.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import binding as llvm
from numpy.typing import NDArray

from ros_weather_restore.backends.cpu.machine_code import entry_name
from ros_weather_restore.errors import BackendError
from ros_weather_restore.system.extras import hidden

# Numba's import fails beside a `coverage` older than 7.6.1, such as the one that colcon brings.
with hidden("coverage"):
    import numba.extending
    from numba.core import cgutils

Floats = NDArray[np.float32]
f32 = np.float32
# Numba checks signed indices for wrapping around, and then cannot use vector instructions.
index = np.uint64
njit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic
kernel = njit(fastmath=True, error_model="numpy", _nrt=False)
# For a helper that returns an array, which it can do only as part of its caller.
inlined = njit(inline="always")
# Functions that only one kind of processor, or only a process with Numba in it, can supply.
NOT_PORTABLE = ("llvm.x86.", "llvm.aarch64.", "numba_", "NRT_", "Py")


@intrinsic
def scratch(_: Any, shape: Any, dtype: Any) -> Any:
    """Like `np.empty(shape, dtype)`, but on the kernel's stack: a few rows, and never in a loop."""
    index, element = numba.types.intp, dtype.instance_type
    is_length = isinstance(shape, numba.types.Integer)
    shape_type = index if is_length else numba.types.UniTuple(index, len(shape))
    array_type = numba.types.Array(element, 1 if is_length else len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sides = [arguments[0]] if is_length else cgutils.unpack_tuple(builder, arguments[0])
        stored_as = context.get_data_type(element)
        itemsize = context.get_constant(index, context.get_abi_sizeof(stored_as))
        strides = [
            functools.reduce(builder.mul, sides[axis + 1 :], itemsize) for axis in range(len(sides))
        ]
        memory = builder.alloca(stored_as, functools.reduce(builder.mul, sides))
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array, data=memory, shape=sides, strides=strides, itemsize=itemsize, meminfo=None
        )
        return array._getvalue()

    return array_type(shape_type, dtype), generate


@kernel
def to_byte(value: np.float32) -> np.int32:
    """Round to 0..255."""
    return np.int32(min(max(value + f32(0.5), f32(0)), f32(255)))


def bitcode(function: Any, arguments: Sequence[Any]) -> bytes:
    """Return the kernel for arguments of these types, optimised, with nothing else in it."""
    types = tuple(map(numba.typeof, arguments))
    function.compile(types)
    module = llvm.parse_assembly(function.inspect_llvm(types))
    entry = function.overloads[types].fndesc.mangled_name
    for value in [*module.functions, *module.global_variables]:
        if value.name == entry:
            value.name = entry_name(arguments)
        elif not value.is_declaration:
            value.linkage = "internal"

    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    needed = [each.name for each in module.functions if each.is_declaration]
    if refused := [name for name in needed if name.startswith(NOT_PORTABLE)]:
        raise BackendError(f"{function.__name__} is not portable: it calls {', '.join(refused)}")
    return module.as_bitcode()
