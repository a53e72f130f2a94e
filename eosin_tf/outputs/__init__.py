"""The files, pages and figures of a `Result`. They show it, and count nothing."""
