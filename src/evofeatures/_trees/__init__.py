"""Expression trees: primitives, generation, splicing, interpretation and printing."""
