"""The counts method on an NVIDIA GPU. Only `engine` may be imported without loading Numba."""
