"""Sparse generalised linear models on a corpus: null scales, covariates and interaction terms."""
