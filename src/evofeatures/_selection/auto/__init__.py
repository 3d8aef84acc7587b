"""The default selector: a marker panel or backward elimination, which evolution tries to beat."""
