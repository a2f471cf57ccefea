"""The fitted ranker, which scores every movie for a list, and the report of its quality."""
