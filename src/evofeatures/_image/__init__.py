"""Genetic programming on images: trees whose leaves measure regions, and their searches."""
