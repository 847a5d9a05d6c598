"""Timings against the stock way of doing the same work. docs/performance.md has the commands."""
