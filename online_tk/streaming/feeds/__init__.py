"""Where a live run's records come from."""
