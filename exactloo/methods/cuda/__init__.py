"""The `counts` method on an NVIDIA GPU.

    method      which requests a GPU takes, and what they cost
    launches    the host's side: cutting a pass into launches, and collecting the sums
    kernel      the GPU's side: what each thread does, and how threads add up masses

Planning imports only `method`, since the other two load Numba. `jit.cuda` does the
compiling and copying.
"""
