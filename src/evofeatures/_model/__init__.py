"""Fitted predictors as plain data, and their file format."""
