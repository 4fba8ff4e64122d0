"""Tables of results for many problems, learners and sizes, and their names in text.

| Module | Holds |
|---|---|
| `names` | problems and learners named in text, such as "zipf:points=8" |
| `table` | the `table` call |
| `study_file` | the same call's arguments, from a TOML file |
| `columns` | a column such as "mean(loo)": parsing it, and finding its value |
| `rows` | planning and running the computations that fill the rows |
| `simulated` | estimates from draws, for the cells that are over budget |
| `polynomials` | a column as a polynomial in the problem's probabilities |
| `worst_case`, `curve` | the calls that take such a column over all problems, or along a line |
| `verify` | the `verify` call, which recomputes a saved result by another method |
"""
