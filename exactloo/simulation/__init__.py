"""Monte Carlo: draw samples and refit.

Simulation shares only definitions with the exact methods, so it can check them. `job`
runs a chunk of draws: `sampling` draws the samples, `folds` lists their fits, `kernel`
makes those fits, and `statistics` adds up the losses.
"""
