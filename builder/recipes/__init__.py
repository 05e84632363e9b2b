"""One TOML file for each corpus, and their loaders. Those of `filter` are in a folder of their own."""
