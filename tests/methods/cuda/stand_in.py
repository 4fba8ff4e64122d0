"""A stand-in for NVIDIA's driver, and for nothing above it.

numba-cuda types the arguments, compiles the kernel to PTX and to machine code for an H100, and packs the
launch's parameters, all as it would with a GPU. The LLVM code that it gave NVIDIA's compiler is then run on
the CPU with those parameters, one thread after another.
"""

import ctypes
import re
from functools import cache
from types import SimpleNamespace

import llvmlite.binding as llvm
import numba_cuda  # noqa: F401
import numpy as np
from numba import cuda
from numba.cuda import codegen, dispatcher
from numba.cuda.cudadrv import devices, driver
from numba.cuda.cudadrv.devicearray import DeviceNDArray

from exactloo.jit import cuda as toolkit

CAPABILITY = 9, 0

_registers = {
    f"{name}.{axis}": 0 for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"
}
_readers = {
    name: ctypes.CFUNCTYPE(ctypes.c_int)(lambda name=name: _registers[name])
    for name in _registers
}


class HostArray(DeviceNDArray):
    def __init__(self, array):
        assert array.flags.c_contiguous
        self.array = array.copy()
        memory = SimpleNamespace(
            device_ctypes_pointer=ctypes.c_void_p(self.array.ctypes.data)
        )
        super().__init__(array.shape, array.strides, array.dtype, gpu_data=memory)

    def copy_to_host(self):
        return self.array.copy()


def install(monkeypatch):
    """Returns a list that gets the PTX of each launch."""
    launched = []

    def launch(stream, config, library, *parameters):
        launched.append(library.get_asm_str())
        values = list(map(_as_passed, parameters))
        declared = re.findall(
            r"\.param \.[a-z](\d+) ",
            launched[-1].partition(".entry")[2].partition(")")[0],
        )
        assert [8 * ctypes.sizeof(value) for value in values] == list(
            map(int, declared)
        )
        address = _on_cpu(library).get_function_address(library._entry_name)
        thread = ctypes.CFUNCTYPE(None, *map(type, values))(address)
        _registers["ntid.x"] = config.block[0]
        _registers["nctaid.x"] = config.grid[0]
        for _registers["ctaid.x"], _registers["tid.x"] in np.ndindex(
            config.grid[0], config.block[0]
        ):
            thread(*values)

    def get_cufunc(library):
        assert library.get_cubin().code.startswith(b"\x7fELF")
        return SimpleNamespace(kernel=library, module=None)

    assert not toolkit.SIMULATED, "set NUMBA_ENABLE_CUDASIM=0"
    for owner, name, replacement in [
        (cuda, "is_available", lambda: True),
        (cuda, "synchronize", lambda: None),
        (cuda, "to_device", HostArray),
        (
            dispatcher,
            "get_current_device",
            lambda: SimpleNamespace(compute_capability=CAPABILITY),
        ),
        (dispatcher, "LaunchConfig", SimpleNamespace),
        (dispatcher, "launch", launch),
        (dispatcher._Kernel, "initialize_once", lambda kernel, module: None),
        (
            codegen.CUDACodeLibrary,
            "_ensure_cc",
            lambda library, cc: cc or (*CAPABILITY, "a"),
        ),
        (codegen.CUDACodeLibrary, "get_cufunc", get_cufunc),
        (
            devices,
            "get_context",
            lambda: None,
        ),  # For the null pointer of an empty array.
        (driver, "_to_core_stream", lambda stream: stream),
        (toolkit, "GRID", (128, 3)),
    ]:
        monkeypatch.setattr(owner, name, replacement)
    return launched


def _as_passed(parameter):
    """As `cuda.core.launch` passes it."""
    if isinstance(parameter, ctypes._SimpleCData):
        return parameter
    return {bool: ctypes.c_bool, int: ctypes.c_ssize_t}[type(parameter)](parameter)


@cache
def _on_cpu(library):
    for name, reader in _readers.items():
        llvm.add_symbol(f"register.{name}", ctypes.cast(reader, ctypes.c_void_p).value)
    machine = llvm.Target.from_default_triple().create_target_machine(opt=1)
    modules = []
    for code in dict.fromkeys(library.llvm_strs):
        code = code.replace("llvm.nvvm.read.ptx.sreg.", "register.").replace(
            "__nv_", ""
        )
        modules.append(
            llvm.parse_assembly(
                re.sub(r"(?m)^(target |!nvvm|@\"llvm.used).*", "", code)
            )
        )
    whole = modules[0]
    for module in modules[1:]:
        # Linking drops a function that may be defined twice, unless something already calls it.
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.weak_odr
        whole.link_in(module)
    engine = llvm.create_mcjit_compiler(whole, machine)
    engine.finalize_object()
    return engine
