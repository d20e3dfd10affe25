"""Models: what turns one dataset into a log-likelihood."""
