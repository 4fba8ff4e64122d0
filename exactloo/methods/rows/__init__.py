"""`counts` and `sequences` for a sample whose rows have an order, or groups.

tables      the kernel: all ways to deal the labels to kinds of rows
visitors    the fits on one such way
method      which rows are of one kind, and the cost
groups      labels permuted within groups, where no fold tells the rows apart
"""
