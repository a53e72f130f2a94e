"""Image files and arrays, as pixels at any pixel size."""
