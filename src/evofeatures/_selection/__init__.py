"""Feature selection: objectives, searches and the recipes that combine them."""
