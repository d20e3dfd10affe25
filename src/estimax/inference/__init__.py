"""Estimators of one dataset: maximum likelihood, MAP and posteriors."""
