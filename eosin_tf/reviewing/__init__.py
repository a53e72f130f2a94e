"""A reader's decisions about a result, and the count that follows from them."""
