"""How alike two words are: the σ of the smoothed kernels."""
