"""Evaluation: splits, compute budgets, and the runner of cached fits."""
