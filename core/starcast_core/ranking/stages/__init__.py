"""The compiled stages of a list, in the order that `pipeline.py` calls them.

    history > feedback > inputs > candidates > scores > features > network > guards > reasons

`arrays.py` has all that they hand on. Importing any of them loads numba.
"""
