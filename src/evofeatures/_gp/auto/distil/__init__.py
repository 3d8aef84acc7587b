"""Steadies the formula of a small, noisy table with a teacher."""
