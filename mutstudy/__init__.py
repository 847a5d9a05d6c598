"""Predict a tumour's type from its somatic mutations and, optionally, its copy number."""

from mutstudy.errors import InputError

# Lazy imports keep the libraries that only training needs out of `mutstudy predict`.
lazy from mutstudy.io.calls import read_calls
lazy from mutstudy.prediction.adapt import adapt
lazy from mutstudy.prediction.evaluate import evaluate
lazy from mutstudy.prediction.predict import predict
lazy from mutstudy.results.page import Page
lazy from mutstudy.study import Study

__all__ = ["InputError", "Page", "Study", "adapt", "evaluate", "predict", "read_calls"]
