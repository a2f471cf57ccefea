"""The one reader of users' tables: ratings, movies and pairs, in any form that we take.

`files` unpacks a source, and `text` or `typed` turns it into a `RawTable` of text cells. `columns`
finds which column is which, and `source` ties those steps together. `ratings` and `movies` then
make values of the cells, with `values`, `dates` and `scales`, and note faults in `BadRows`.
"""
