"""The methods: each regroups the sum over all samples in its own way.
`docs/mathematics.md` derives them."""
