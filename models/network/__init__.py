"""Discrete Bayesian networks: structure, parameters, inference and the BIF format."""
