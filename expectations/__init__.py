"""Data checks. Only `validation` imports Great Expectations, which takes seconds to load."""
