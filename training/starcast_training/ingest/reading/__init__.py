"""The one reader of users' tables: ratings, movies and pairs, in any form that we take.

1. `source` opens anything as a `Table` of text, through `files` and the module of its format:
   `delimited`, `json_records` or `typed`. `grid` finds the header where it is one of the rows.
2. `columns` finds which column plays which of the `roles`, and `evidence` checks that by values.
3. `ratings` and `movies` make values of the cells, with `ids`, `dates`, `scales` and
   `descriptions`, and note faults in `BadRows`.
"""
