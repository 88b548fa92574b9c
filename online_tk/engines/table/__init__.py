"""Linear models over hashed features, in a table of fixed size."""
