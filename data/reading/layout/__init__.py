"""Find the table in a grid of cells: below its titles, above its notes, and between its blank lines."""
