"""Neural networks. `layers` describes one, `propagation` and `descent` run it, and `training` counts epochs."""
