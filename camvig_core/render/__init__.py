"""Layers and cameras to frames. It knows no network."""
