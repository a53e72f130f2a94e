"""From pixels to a result. Start at `run.py`."""
