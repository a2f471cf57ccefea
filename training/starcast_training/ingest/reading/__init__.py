"""The one reader of users' tables: ratings, events, movies, users and pairs, in any form.

1. `source` opens anything as a `Table` of text, through `files` and the module of its format:
   `delimited`, `json_records` or `typed`. `grid` finds the header where it is one of the rows.
2. `columns` and `movie_columns` find which column plays which of the `roles`. `evidence` checks
   that by the values.
3. `pairs`, `ratings`, `events`, `movies` and `users` make values of the cells, with `ids`, `dates`,
   `scales`, `descriptions` and `attributes`, and note faults in `BadRows`.
"""
