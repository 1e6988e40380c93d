"""One file for each stage: a pure function, or the analysis's, and its thin Prefect task."""
