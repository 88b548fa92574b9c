"""The online-tk command."""
