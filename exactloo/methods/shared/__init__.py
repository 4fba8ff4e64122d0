"""What several methods use. Read the files in this order:

1. `enumeration`: running a kernel chunk by chunk, in each arithmetic.
2. `tally`, `keys`, `recorder` and `accumulator`: from the fits on one sample to its
   probability under a key.
3. `visitors`: which fits are made on a count vector.

`strata`, `allocations` and `permuted` split the sum over samples. `sizes` serves the
cost estimates, and `specialize` only adds speed.
"""
