"""From an image to its `Result`, and from a result folder back to it."""
