"""Local search on one formula, and the fit of its constants."""
