"""Decision trees: one structure, one prediction kernel, one picture and one rule writer."""
