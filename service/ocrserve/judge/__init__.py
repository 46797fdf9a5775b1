"""Holds a reading against its witness."""
