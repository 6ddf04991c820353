"""The `camvig` command, one file a subcommand."""

from .main import main, program

__all__ = ["main", "program"]
