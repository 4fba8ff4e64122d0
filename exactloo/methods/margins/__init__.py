"""The margins method. `kernel` has the algorithm, and `method` its tables and work."""
