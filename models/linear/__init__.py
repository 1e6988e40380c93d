"""Least squares, ridge, lasso, logistic regression and discriminant analysis."""
