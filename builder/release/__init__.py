"""The release folder: its schema, and writing, exporting and publishing it."""
