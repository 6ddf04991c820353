"""Fits a move to one photo: its aim, its amount and its crop. The result is a CameraPath."""
