"""What a term is made of, what it costs, and which are allowed."""
