"""A stored model: `model.json` and its networks' weights in one folder. None of it holds code."""
