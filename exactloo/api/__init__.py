"""The public calls. Each checks its arguments, chooses a method, checks the cost, and
runs the method.

`distribution` is the plainest of them. It uses the other modules in this order:

    choice       asks each method for its cost, takes the cheapest, and makes the result from its rows
    running      takes one call's choices through the checks and trials, and runs them
    run          the checkpoint, the progress bar and the `Runner` that those choices share
    refusals     the error for a job that is too large, with the ways out

`version_1` reads checkpoints of format version 1, and no other call needs it.
"""
