"""The networks that estimate a photo's depth: ours, on frozen DINOv2, and other people's."""
