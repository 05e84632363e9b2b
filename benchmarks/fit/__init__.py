"""Refits the numbers that the product ships."""
