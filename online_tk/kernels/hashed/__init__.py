"""The words, spellings and small fragments of an example as a hashed vector, and its cosine."""
