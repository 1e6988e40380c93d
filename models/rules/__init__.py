"""Frequent itemsets, association rules, and recommendations from them."""
