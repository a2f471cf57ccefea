"""Fitting, tuning and evaluating the ranker. `training.train_ranker` does all three."""
