"""Figures, and what all pages share. They show a result, and count nothing."""
