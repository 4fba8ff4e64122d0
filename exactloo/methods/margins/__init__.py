"""The margins method. `kernel` has the formula and the algorithm, and `method` builds
its tables and cost."""
