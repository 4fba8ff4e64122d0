"""Reading what users give: problems, hypotheses and draws.

Every reader returns plain data (`Weights`, or an array), of which the `model` layer
makes its objects. Reading a file never runs code from it. Input that can be read in
two ways is an error, which names the arguments that settle it.

| To read | Call | In |
|---|---|---|
| a problem from a file or a data frame | `of_source` | `problem_file` |
| a problem from a constructor's table | `of_table` | `lists` |
| a problem from `from_data`'s rows | `of_examples` | `examples` |
| a class of hypotheses | `read_hypotheses` | `hypotheses` |
| draws from a simulation | `read_draws` | `draws` |

Every table of a problem takes the same three steps:

| Step | Gives | In |
|---|---|---|
| split it into cells | a `Grid` | `text_grid` and `header`, or `frames` |
| decide what each column is | `Rows` or `Wide` | `shapes`, with `layout` and `wide` |
| count its examples | `Weights` | `tally`, with `amounts`, `totals`, `names`, `bins` |

What the user has said about the table is a `Declared`, which all three steps consult.

In this package a *cell* is one item of a row, as in a spreadsheet. A *place* is how a
message refers to an item, such as "row 3". The *amount* of a row is its count, weight
or probability.
"""
