"""Probability distributions: one short file per family."""
