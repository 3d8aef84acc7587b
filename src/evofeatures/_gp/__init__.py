"""Genetic programming (GP): `multi_tree` evolves sets of features, and `single_tree` one tree."""
