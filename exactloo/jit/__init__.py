"""Everything that reaches into Numba: compiling kernels and users' functions, and the cache on disk."""
