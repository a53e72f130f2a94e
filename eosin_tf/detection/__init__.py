"""From an image to its tissue, epithelium, maps and candidate cells."""
