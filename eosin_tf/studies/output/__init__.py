"""A study as files: its tables, figures, page and record."""
