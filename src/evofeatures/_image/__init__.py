"""Image GP: measurements of regions below, ordinary trees above, and the searches over both."""
