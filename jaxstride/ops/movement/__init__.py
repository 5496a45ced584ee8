"""Copies that convert, join or rearrange elements."""
