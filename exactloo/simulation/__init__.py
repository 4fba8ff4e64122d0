"""Monte Carlo: draw samples and refit. Simulation shares only definitions with the
methods, so it can check them.

`job` runs a chunk of draws: `sampling` draws the samples, `kernel` makes the fits, and
`statistics` adds up the losses.
"""
