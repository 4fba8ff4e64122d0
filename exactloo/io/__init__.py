"""Reading what users give: problems, hypotheses and draws, from files and from Python's collections.

Every reader returns plain data (`Weights`, or an array), of which the `model` layer makes its objects.
Reading a file never runs code from it. Input that can be read in two ways gets a warning or an error.

| To read | Call | In |
|---|---|---|
| a problem from a file | `of_file` | `problem_file`, which hands CSV and workbooks to `problem_table` |
| a problem from Python | `of_probabilities`, `of_weights`, `of_examples` | `problem_objects` |
| a class of hypotheses | `read_hypotheses` | `hypotheses` |
| draws from a simulation | `read_draws` | `draws` |

A file goes through `files` (bytes to text), then `delimited` (rows of fields) or `documents` (TOML and
JSON), then `numerals` (a field as an exact number). A problem then goes through `entries` (its names, their
order and its weights) and `totals`. `frames` hides the differences between libraries of data frames.
Files and frames share `headings` (signs of a layout) and `order` (whether the points' order is a guess).

A *field* is one item of a row in a file, which messages call a cell, as spreadsheets do. In the code, a
*cell* is a (point, label) pair. A *place* is how a message refers to an item, such as "row 3".
"""
