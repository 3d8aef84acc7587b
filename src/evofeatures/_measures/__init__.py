"""Compiled measures of how good a set of columns or features is."""
