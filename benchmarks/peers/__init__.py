"""Hand-written fits. Each returns the estimates, then the standard errors, then the loglik."""
