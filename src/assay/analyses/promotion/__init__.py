"""Whether one model is better than another, judged on rows that neither learned from."""
