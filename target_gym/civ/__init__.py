"""The empire game: Freeciv's `classic` rules on land, as pure functions on fixed-shape arrays."""
