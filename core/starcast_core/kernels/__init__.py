"""What compiled code is built with. Importing it loads numba, which takes a moment."""
