"""Every reach into Numba: compiling kernels and users' functions, and caching them.

Start at `compiling`.

    compiling         `@compiled` and `native`: one source as Python and as machine code
    first_use         whether a small job waits for the compiler at all
    cache             machine code on disk, which heals when damaged
    cuda              the same records on a GPU

A user's function, as Python:

    python_form       the function, with checks for overflow in it and in its helpers
    bytecode          how those checks get in
    overflow          the checks

and as machine code:

    user_functions    compiling it
    user_globals      the values that it reads
    copies            sending a compiled helper to a worker
    operations        the table of what it may do
    proof             judging its typed code by that table, from `steps` and `values`
    magnitudes        which checks can never fire
    passes            putting the others in
    checks            the checks; `pairwise` and `numpy_loops` give NumPy's own bits
    unproved          the errors of all this

Many fits at once, on a vector unit:

    tracing           straight-line code from plain Python
    block_loop        the loop around such code
    straightening     a user's function inside it, if possible without loops
    narrowing         and in fewer bits

The others exist only for speed, and `docs/benchmarks.md` says what each gains: `parts`,
`forward`, `lanes`, `strips` and `unrolling`. `one_prime` adds to `lanes`.
"""
