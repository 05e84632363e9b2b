"""A release onto the Hub."""
