"""Searches propose masks and learn their losses. Their state is plain arrays, so it pickles."""
