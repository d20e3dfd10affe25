"""Confidence and credible intervals for one dataset: one file per kind."""
