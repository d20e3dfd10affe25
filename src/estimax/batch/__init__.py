"""The public calls and their results: validation, tiling and devices."""
