"""The Scene, and how depth and clips become one. It knows no network."""
