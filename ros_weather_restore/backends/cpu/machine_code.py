"""Turn a kernel's LLVM bitcode into code for this processor, and call that. It needs no Numba."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from ros_weather_restore.errors import BackendError

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


def processor() -> str:
    """Name all that the machine code depends on here."""
    features = llvm.get_host_cpu_features().flatten()
    return f"llvmlite {llvmlite.__version__} {llvm.get_host_cpu_name()} {features}"


def entry_name(arguments: Sequence[Any]) -> str:
    """Name a kernel's entry by its arguments' types, so that no call with others can reach it."""
    arrays = map(np.asarray, arguments)
    return "_".join(["kernel", *(f"{array.dtype}x{array.ndim}" for array in arrays)])


def assemble(bitcode: bytes) -> bytes:
    """Return an object file for this processor, wherever the bitcode was made."""
    machine, module = _target_machine(), llvm.parse_bitcode(bitcode, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return machine.emit_object(module)


def load(object_file: bytes) -> Callable[..., None]:
    """Return the kernel as a function of C-contiguous arrays and numbers, which frees the GIL."""
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    linker.finalize_object()

    def call(*arguments: Any) -> None:
        name = entry_name(arguments)
        if not (address := linker.get_function_address(name)):
            raise BackendError(f"the kernel was compiled for other arguments than {name}")
        # Numba's convention: first come places for the result and for an exception.
        places = [ctypes.pointer(ctypes.c_void_p()) for _ in range(2)]
        values = [*places, *(value for each in arguments for value in _flattened(each))]
        if status := ctypes.CFUNCTYPE(ctypes.c_int, *map(type, values))(address)(*values):
            raise BackendError(f"the kernel failed with status {status}")

    return call


def _flattened(argument: Any) -> list[Any]:
    """Return a number as a C value, and an array as the fields of Numba's structure for it."""
    if not isinstance(argument, np.ndarray):
        return [np.ctypeslib.as_ctypes_type(np.asarray(argument).dtype)(argument)]
    if not argument.flags.c_contiguous:
        raise BackendError("a kernel takes only C-contiguous arrays")
    pointer, size = ctypes.c_void_p, ctypes.c_ssize_t
    no_owner = [pointer(), pointer()]
    return [
        *no_owner,
        size(argument.size),
        size(argument.itemsize),
        pointer(argument.ctypes.data),
        *map(size, argument.shape),
        *map(size, argument.strides),
    ]


def _target_machine() -> Any:
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=3,
        jit=True,
    )
