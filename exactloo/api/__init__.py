"""The public calls, and the one driver that runs them all.

A call checks its arguments, and then uses the other modules in this order:

    choice     lists the methods, and asks each for its cost or its refusal
    tasks      holds a request with its chosen method, and makes the result
    driver     opens the checkpoint, checks the cost, tries a user's rule, and runs
    run        the checkpoint, the progress bar and the `Runner` that the tasks share
    refusals   the error for a job that is too large, with the ways out

`surroundings`, `wording` and `version_1` serve only calls with a checkpoint.
"""
