"""What stores a kernel's supports, and compares an example with all of them at once."""
