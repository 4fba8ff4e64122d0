"""The methods: each is an exact regrouping of the sum over all labelled samples."""
