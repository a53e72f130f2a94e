"""The Keras networks, their presets and their folded inference form."""
