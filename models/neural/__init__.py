"""Neural networks: `layers` wires one, `propagation` and `descent` run it, `training` counts the epochs."""
