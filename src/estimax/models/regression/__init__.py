"""Generalised linear models: a family whose mean follows a linear predictor."""
