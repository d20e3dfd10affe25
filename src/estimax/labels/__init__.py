"""Matching the labels of pandas, Polars and Arrow arguments."""
