"""One module for each family of algorithms. Its `cases()` yields `Case` records."""
