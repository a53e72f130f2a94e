"""A result's folder: saving it, and loading every released format."""
