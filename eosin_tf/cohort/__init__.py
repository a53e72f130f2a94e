"""Many results: where each lives, running them, and their table."""
