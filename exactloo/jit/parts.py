"""Compiling the functions that a kernel calls.

Numba would optimise each and turn it into machine code, then do both again for its
caller, and so on up to the kernel. Only the kernel is ever run, so its parts stay as
LLVM's text until they are linked into it. That saves up to half of a first call. It
reaches into Numba's code library, so a new Numba needs a look here.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Without reference counts (`_nrt`) records cost nothing to pass, but a kernel cannot
# allocate. Without Python's error model a division does not test for zero. A wrapper
# for C callers would only slow compiling.
KERNEL_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "boundscheck": None,
    "no_cfunc_wrapper": True,
}


def part_options(inline: bool = True) -> dict[str, Any]:
    """Numba's options for a function that only kernels call."""
    return KERNEL_OPTIONS | {"forceinline": inline, "pipeline_class": _PartCompiler}


class _PartCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _Unbuilt(codegen, self.state.func_id.func_qualname)
        return super().define_pipelines()


class _Unbuilt(JITCodeLibrary):  # type: ignore[misc]
    """A library that can be linked into another, but not run."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> "_Unbuilt":
        """Numba asks for it only to call `set_env`."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        """An environment holds Python objects, which no part uses."""
