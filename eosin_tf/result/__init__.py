"""The typed values of a result. They know no files, pages or networks."""
