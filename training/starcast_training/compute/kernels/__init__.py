"""The compiled loops. They know only arrays and scalars, and release the GIL."""
