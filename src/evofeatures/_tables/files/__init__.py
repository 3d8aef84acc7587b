"""The stages of reading a file: bytes to rows, the header among them, cells to typed columns."""
