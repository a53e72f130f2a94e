"""Many images: a folder for each, one table and an index page."""
