"""The ratings as a fit sees them: a snapshot of the store, loaded into shards, and split."""
