"""Multi-tree GP, and the published methods built on it.

An individual is a list of m trees, which are the features of a ridge regression. Its fitness is
that regression's leave-one-out error. Micro variation changes subtrees. Macro-crossover (GSMX)
makes a child of whole trees from two parents: instead of micro variation in parallel mode, and
before it in sequential mode.
"""
