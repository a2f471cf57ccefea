"""*Features*: the numbers that models see in place of titles, genres, years and attributes.

One of the `encoders` turns each field into a *block* of sparse features, and `matrix` holds the
blocks of all fields. Rating models, lists and similar movies all read that one matrix.
"""
