"""Camera paths: named moves, keyframes, camera files, and pinhole geometry."""
