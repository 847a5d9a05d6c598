"""Readers that turn files of calls, segments, panels and samples into tables."""
