"""Each command's steps, read top to bottom."""
