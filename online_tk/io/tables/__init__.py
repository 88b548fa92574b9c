"""Tables that are not lines of text: Parquet, workbooks, and a JSON array of objects."""
