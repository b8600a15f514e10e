"""The errors that gcsearch raises. Each message names the cause and, where there is one, a fix."""


class GcsearchError(Exception):
    """Base of every error that is the user's to mend."""


class InputError(GcsearchError, ValueError):
    """An argument or a file's content cannot be used."""


class UnreadableImageError(InputError):
    """An image cannot be decoded. The message is the cause alone, without the image's name."""


class NotFoundError(GcsearchError, LookupError):
    """A collection, model, label or key does not exist."""


class ServerError(GcsearchError):
    """PostgreSQL cannot be installed, started or reached."""


class SchemaError(GcsearchError):
    """The database lacks gcsearch's schema, or holds another version of it."""


class WeightsError(GcsearchError):
    """A network's weights or libraries are missing, or the weights are not the right ones."""
