"""Naive Bayes, and decisions of least expected loss."""
