"""The kernel machine: weighted supports, the learning step, budgets and drift."""
