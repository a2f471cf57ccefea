"""Measuring and choosing rating models, summarizing the data, and checking a new run."""
