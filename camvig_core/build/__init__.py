"""From a photo and its depth to the layers of a scene."""
