"""Training, on plain arrays: layers, the epoch loop, step sizes and the row space."""
