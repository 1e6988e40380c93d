"""Time assay beside its peers, after checking that the answers agree."""
