"""Trees from text and from documents."""
