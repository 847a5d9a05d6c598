"""Fits to metrics, figures and the rendered site."""
