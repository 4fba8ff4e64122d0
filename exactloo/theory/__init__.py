"""What the papers say: their examples and their limits."""
