"""The folder that holds everything the product writes: task outputs, run records and MLflow."""
