"""The ways to score and update, and the examples that they hold."""
