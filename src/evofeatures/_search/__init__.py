"""The loop that drives every search, with its budget and history."""
