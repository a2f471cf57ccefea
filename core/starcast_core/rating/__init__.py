"""Fitted rating models: plain arrays, and the arithmetic that turns them into ratings."""
