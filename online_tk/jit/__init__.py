"""How code is compiled: the options of numba, bare arrays and helpers."""
