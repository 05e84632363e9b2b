"""Nearest-neighbour search, ratio margins, the lexical scorer and the two-scorer filter."""
