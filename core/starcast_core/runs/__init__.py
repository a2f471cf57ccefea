"""A run, which is all that one training job produced: its bytes, its storage and its cache."""
