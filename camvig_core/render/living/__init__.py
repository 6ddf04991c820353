"""Scene motion: textures that drift over the surfaces of a scene, in a loop."""
