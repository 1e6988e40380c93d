"""One command from a table to a tracked, explained, usable model."""
