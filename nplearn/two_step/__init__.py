"""Regression on generated covariates: a first stage, a smoother, and a functional."""
