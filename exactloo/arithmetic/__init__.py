"""The arithmetics that kernels compute in."""
