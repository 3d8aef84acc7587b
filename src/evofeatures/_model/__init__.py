"""Fitted predictors as plain data: how they are assembled, run, printed and read back."""
