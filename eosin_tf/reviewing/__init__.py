"""Review by a person: `page` is what the reader sees, and `app` serves it."""
