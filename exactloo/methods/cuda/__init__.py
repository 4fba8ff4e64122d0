"""The counts method on an NVIDIA GPU. Only `method` may be imported without loading Numba."""
