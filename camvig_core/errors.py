"""The one error that users are meant to read."""


class CamViGError(ValueError):
    """Input that we refuse. The message is one line that names the cause and, if known, the fix."""
