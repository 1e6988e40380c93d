"""Each family of supervised methods as candidates: its plans and its explanations."""
