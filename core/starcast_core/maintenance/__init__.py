"""Operations on both the tables and the runs: erasing a user, backing up and restoring."""
