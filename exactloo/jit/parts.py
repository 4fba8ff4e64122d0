"""Compiling the functions that a kernel calls.

Numba would optimise each and turn it into machine code, then do both again for its
caller, and so on up to the kernel. Only the kernel is ever run, so its parts stay as
LLVM's text until they are linked into it. That saves up to half of a first call. It
reaches into Numba's code library, so a new Numba needs a look here.
"""

import re
from typing import Any

from llvmlite.binding import Linkage, parse_assembly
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


class KeepingSource(JITCodeLibrary):  # type: ignore[misc]
    """A library that keeps its module as it was before its loops were vectorised."""

    def _optimize_final_module(self) -> None:
        self.unoptimised = self._final_module.clone()
        # As Numba does for linking. Internal linkage would let LLVM specialise a shared
        # function such as `NRT_decref`, and later code would find that one by its name.
        for function in self.unoptimised.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        super()._optimize_final_module()


class Unlinked(JITCodeLibrary):  # type: ignore[misc]
    """A library that is optimised and can be linked into another, but not run."""

    def add_source(self, source: KeepingSource) -> None:
        """Add another library's functions, as they were before it optimised them."""
        # Numba's own functions come with their loops marked as not to be unrolled.
        text = re.sub(r", !llvm\.loop !\d+", "", str(source.unoptimised))
        self._final_module.link_in(parse_assembly(text))

    def _optimize_final_module(self) -> None:
        """Twice, since some checks prove needless only once the loops are unrolled."""
        super()._optimize_final_module()
        super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Unbuilt(Unlinked):
    """The same, not even optimised."""

    def _optimize_final_module(self) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> "_Unbuilt":
        """Numba asks for it only to call `set_env`."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        """An environment holds Python objects, which no part uses."""
