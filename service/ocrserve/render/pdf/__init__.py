"""Searchable PDF. It needs numpy and pikepdf, so only worker processes import its modules."""
