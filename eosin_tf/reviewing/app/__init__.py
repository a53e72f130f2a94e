"""The review app: the index and the review page, served on this machine only."""
