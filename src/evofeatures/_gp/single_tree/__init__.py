"""GP with one tree to an individual, for classes: the engine, its fitnesses and its methods."""
