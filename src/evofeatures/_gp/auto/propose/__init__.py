"""Finds the terms that would best explain what a formula still gets wrong."""
