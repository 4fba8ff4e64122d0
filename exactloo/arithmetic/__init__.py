"""Numbers: the three arithmetics that kernels compute in, and some special functions.

`interface` says what a kernel may ask of an arithmetic, and `floats`, `residues` and
`rationals` each provide one. `prime_fields` is for kernels that need roots of unity.
`balls` is interval arithmetic, `random_walk` gives the law of a sum of steps -1, 0 and
+1, and `orthant` and `gaussian_walk` give Gaussian probabilities. `forms` has exact
polynomials in the cells' probabilities, and `polynomials` those in one variable.
Nothing here knows of learners or samples.
"""
