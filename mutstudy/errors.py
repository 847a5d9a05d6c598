"""User-facing errors. Each message is one line."""


class InputError(ValueError):
    """A file or setting is unusable. The message names it and the cause."""


class NotebookError(RuntimeError):
    """A notebook failed. The message names it and the cause."""
