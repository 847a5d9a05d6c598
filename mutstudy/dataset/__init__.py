"""The multi-study `Dataset`, its taxonomy, and the study files, downloads and simulations that build it."""
