"""What the methods share: their common interface, keys, and the enumeration of samples in chunks."""
