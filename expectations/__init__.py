"""Data checks. Only `suites` and `validation` import Great Expectations, which takes seconds to load."""
