"""Moves fitted to one photo: aimed, sized and cropped. Each comes out as a CameraPath."""
