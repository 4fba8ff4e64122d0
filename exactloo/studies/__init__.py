"""Tables of results for many problems, learners and sizes, and the names that text
gives those.

| Module | Holds |
|---|---|
| `names` | problems and learners named in text, such as "zipf:points=8", for commands and tables |
| `table` | the `table` call |
| `study_file` | the same call's arguments, from a TOML file |
| `columns` | a column such as "mean(loo)": parsing it, and taking its value from a result |
| `rows` | planning and running the computations that fill the rows |
| `verify` | the `verify` call, which recomputes a saved result by another method |
"""
