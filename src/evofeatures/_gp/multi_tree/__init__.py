"""Multi-tree GP, and the published methods built on it.

An individual is a list of m trees, which are the features of a ridge regression. Its fitness is
that regression's leave-one-out error. Micro variation changes subtrees. Macro-crossover (GSMX)
makes a child of whole trees from two parents: instead of micro variation in parallel mode, and
before it in sequential mode.

Where the GSMX paper is silent, these are our choices, besides those in docs/published-methods.md:

- Constants are uniform in [-1, 1], and the population size includes the elite.
- Angles are measured between the trees' raw outputs minus the standardised target.
- If MAP-Elites has too few occupied cells, it maps the remaining trees again. The angle-driven
  variant draws without replacement, and uses duplicates only to fill a child.
- SCX works in both directions. The other crossovers choose a tree in each parent independently.
- A child that was seen before is bred again, up to five times. Old children may be forgotten.
- The search uses float32. The final fit uses float64, drops constant features and merges perfectly
  correlated ones. The rows of `pareto_front_` drop its features one at a time.
"""
