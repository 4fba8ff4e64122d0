"""Errors, exact numbers, and the one helper that compiles."""
