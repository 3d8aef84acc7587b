"""From a user's table to a numeric matrix: reading, column roles and encoding."""
