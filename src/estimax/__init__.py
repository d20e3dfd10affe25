"""Estimates of distribution parameters for many datasets at once."""
