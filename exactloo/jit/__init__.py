"""Every reach into Numba: compiling kernels and users' functions, and the cache on disk. Start at
`compiling`.

    compiling         `@compiled` and `native`: how one source runs as Python and as machine code
    first_use         whether a small job waits for the compiler at all
    cache             machine code on disk, which heals when damaged
    user_functions    compiling a user's rule, with bounds checks
    user_globals      the values that such a rule reads
    pairwise          NumPy's order of adding floats, inside such a rule
    cuda              the same records on a GPU

The others exist only for speed, and `docs/benchmarks.md` says what each gains: `parts`, `forward`, `lanes`,
`strips` and `unrolling`.
"""
