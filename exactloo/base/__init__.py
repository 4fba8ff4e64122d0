"""What every layer uses. Nothing here knows of problems, learners or Numba.

| Module | Holds |
|---|---|
| `errors` | the package's errors and its warning |
| `exact`, `text` | a user's numbers as exact values, and exact values as text |
| `spelling` | arguments in messages, as Python, a command or a study file has them |
| `column` | many fractions over one denominator |
| `counting` | binomial coefficients and powers for estimating a job's size |
| `arrays` | lists from a user's collections, and arrays for kernels to write to |
| `sheet` | the facts and table that every result shows, as text and HTML |
| `fingerprint` | what a user's function reads, and a digest of it |
| `outside` | the module attributes, environment variables and files that it reads |
| `one_call` | memory that lasts for one public call |
| `output_files` | writing a file without harming an old one, or an input |
"""
