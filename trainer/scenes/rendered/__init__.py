"""Procedural scenes, ray traced on the CPU: exact poses and depth with no GPU or OpenGL."""
