"""Estimates of distribution parameters for many datasets at once."""

from estimax.study.summarize import summarize

__all__ = ["summarize"]
