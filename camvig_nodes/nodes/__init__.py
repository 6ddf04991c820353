"""The nodes, one to a file."""
