"""Depth of field, motion blur, overlays and stereo."""
