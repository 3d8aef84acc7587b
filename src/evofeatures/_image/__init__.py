"""Genetic programming on images: trees whose leaves measure regions, and their searches.

Zhang and Xue's tutorial only outlines the published methods, so these are our choices:

- The budgets, the limits on regions, the boxes of `ds-gp`, and the fitnesses.
- A measurement with its region is a leaf, whose arguments cross only with others of their kind.
- `gp-surf` has one upright descriptor for each region, and its fitness is three-fold accuracy.
- More than two classes get a tree each, except in `gp-surf`.
- A histogram covers 360 degrees, shares each gradient between two bins, and sums to 1.
"""
