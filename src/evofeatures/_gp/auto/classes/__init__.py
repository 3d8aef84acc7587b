"""The default classifier: the default search with a logistic loss, a formula for each class."""
