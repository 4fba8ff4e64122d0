"""The counts method in *blocks*, which lets a vector unit or a GPU make the fits.

The cells are split in two. A count vector is then a *head*, the counts of the first
cells, followed by a *tail*, those of the last few. Its mass is a product of Poisson
terms, and so the head's mass times the tail's:

    Pr[key] = sum over heads h of  mass(h) * sum over the tails t that complete h of
              mass(t) * [the fits on (h, t) give this key].

The tails are listed once, as columns of bytes. A block is one head with a run of
consecutive tails, and a *slab* is a few thousand blocks. A chunk takes three steps for
each of its slabs: list the blocks, find all their keys, and add up their masses. Only
the second step depends on the learner, and only the third on the arithmetic. So several
passes of primes share the keys.

    method    `BlockCounts`: when blocks serve, and what they cost. Start here.
    split     the heads, the tails, and which complete which
    slabs     listing a chunk's blocks, and weighing heads and tails
    keys      the key of a count vector, as a formula without branches
    sums      adding the masses up under their keys
    job       one pass over the chunks, on the CPU
"""
