"""Residual analysis: the noise model, tests for a pattern, and the verdict on a form."""
