"""Many trees that vote or add up: AdaBoost, random forests and gradient boosting."""
