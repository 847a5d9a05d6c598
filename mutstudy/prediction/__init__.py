"""A stored model applied to a user's tumours: predict, evaluate, adapt, and their reports."""
