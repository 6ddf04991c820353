"""Scene motion: from a living clip's flow, by way of the photo's outlines, to drifting textures."""
