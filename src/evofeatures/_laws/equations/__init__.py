"""Equations with named constants, given by the user or found: reading and fitting them."""
