"""The base of the classes that a user can subclass and pass to an estimator."""


class Extension:
    """A user's loss or search. Its attributes identify it in a warm start and in a benchmark."""

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"
