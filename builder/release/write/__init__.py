"""Writing a corpus to its release directory."""
