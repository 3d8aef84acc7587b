"""Multi-tree GP with the GSMX macro-crossover, and the published methods built on it."""
