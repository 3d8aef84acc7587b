"""Objectives turn masks into losses. They are the only part of a search that sees the rows."""
