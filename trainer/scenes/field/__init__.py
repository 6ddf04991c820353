"""A radiance field on a sparse voxel grid, fitted to posed photos in plain torch."""
