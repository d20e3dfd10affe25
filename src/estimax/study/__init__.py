"""Simulation studies: a grid of designs, methods compared on the same datasets, and measures."""
