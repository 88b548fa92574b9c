"""The shared DAG of subtrees in flat arrays, and the compiled passes over it."""
