"""Operations on both the tables and the runs: erasing, pruning events, backup and restore."""
