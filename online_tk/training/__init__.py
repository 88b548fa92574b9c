"""Training on a whole corpus, and merging what was trained apart."""
