"""Floating-point building blocks that know nothing of statistics models."""
