"""Posteriors with no closed form: by quadrature, or by importance sampling."""
