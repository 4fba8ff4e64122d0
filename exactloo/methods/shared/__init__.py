"""What several methods use. Read the files in this order:

1. `method`: what a call asks of a method.
2. `enumeration`: running a kernel chunk by chunk, in each arithmetic.
3. `keys`, `recorder` and `accumulator`: from the fits on one sample to its probability
under a key.
4. `visitors`: which fits are made on a count vector.

`strata` says how a sample is drawn, `sizes` serves the cost estimates, and `specialize`
only adds speed.
"""
