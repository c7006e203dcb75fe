"""The only numba in the package: arrays in, arrays out."""
