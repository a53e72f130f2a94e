"""Masks, annotations and tables that say what is in an image."""
