"""The user's own estimators, transformers and scorers: named in a study, and stored with its models."""
