"""The methods. Each regroups the sum over all samples in its own way, and all give the same answer."""
