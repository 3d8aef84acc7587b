"""Genetic programming: variation, GSMX, fitness and the recipes that combine them."""
