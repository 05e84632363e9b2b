"""The page on which a speaker judges pairs."""
