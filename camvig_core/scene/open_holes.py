"""Makes a video of a scene's photo alone, with its holes left open for a video model to paint."""

import torch

from ..camera.path import CameraPath
from ..progress import Progress, ignore
from ..render.framing import framed, sized
from ..render.point_cloud import draw_point_cloud
from ..render.video import Video
from .finish import Finish
from .scene import Scene


def open_video(
    scene: Scene, path: CameraPath, finish: Finish, progress: Progress = ignore
) -> Video:
    """Draw the photo as a point cloud. The path need not be within the scene's reach.

    Of `finish`, only `size`, `crop` and `depth_frames` apply. `revealed` marks the holes.
    """
    path, survey, border = path.fitted(), scene.survey, scene.border
    disparity, check_cancelled = survey.disparity, lambda: progress(0, len(path))
    settings = sized(finish.rendering, path, scene.photo)
    width, height = size = settings.size_for(scene.photo)
    cameras = framed(path, scene.photo, disparity, settings, check_cancelled, survey.picture)
    frames, holes = torch.empty(len(path), height, width, 3), torch.empty(len(path), height, width)
    depths = torch.empty(len(path) if finish.depth_frames else 1, height, width)
    scenery = border.mirrored_over(scene.photo)
    drawn = draw_point_cloud(scenery, disparity, path.photo_fov, cameras, size)
    for index, frame in enumerate(drawn):
        frames[index], holes[index] = frame.colour, frame.holes
        if index < len(depths):
            depths[index] = frame.disparity
        progress(index + 1, len(path))
    if border:
        pixels, mask = border.drawn(scene.photo, (height, width))
        frames[:, mask > 0], holes[:, mask > 0] = pixels[mask > 0] / 255, 0
    depths = depths.div_(disparity.max().clamp(min=1e-6)).clamp_(max=1)
    depth_frames = depths if finish.depth_frames else None
    return Video(frames, scene.native, holes, depths[0], scene.tokens, depth_frames)
