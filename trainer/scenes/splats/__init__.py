"""Gaussian-splat scenes from PLY files."""
