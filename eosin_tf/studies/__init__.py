"""From the results of many slides to a study's endpoints."""
