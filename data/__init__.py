"""Reading sources, deciding types and roles, splitting rows and preparing columns."""
