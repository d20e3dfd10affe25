"""Reading and writing users' tables. Nothing here imports JAX."""
