"""What a model is fitted by. A loss is one small class, and no search asks which it has."""
