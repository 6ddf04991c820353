"""Telling apart the cameras of a rig, whose photos one capture lists together."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from .records import PosedView


def rig_cameras(views: Sequence[PosedView]) -> dict[str, list[PosedView]]:
    """Return the views of each camera by its name, or nothing if the capture is not a rig's.

    A rig's cameras run at the same time. So their photos are about equally many, and have
    overlapping frame numbers. They differ in their names, as in cam0/007.jpg, or in their lenses.
    """
    labels, numbers = zip(*(_label_and_number(view.name) for view in views), strict=True)
    for keys in labels, [view.lens for view in views]:
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, key in enumerate(keys):
            groups[key].append(index)
        most = max(map(len, groups.values()))
        cameras = {key: group for key, group in groups.items() if 2 * len(group) > max(most, 2)}
        runs = [[numbers[index] for index in group] for group in cameras.values()]
        if len(runs) > 1 and max(map(min, runs)) < min(map(max, runs)):
            names = _distinctive(list(map(str, cameras))) if keys is labels else []
            if len(set(filter(None, names))) < len(cameras):
                names = [str(place + 1) for place in range(len(cameras))]
            chosen = ([views[index] for index in group] for group in cameras.values())
            return dict(zip(names, chosen, strict=True))
    return {}


def _distinctive(labels: list[str]) -> list[str]:
    """Drop the words that all labels share, so that images/left/frame_ becomes left."""
    words = [re.findall(r"[^\W_]+", label) for label in labels]
    shared = set(words[0]).intersection(*words)
    return ["_".join(word for word in own if word not in shared) for own in words]


def _label_and_number(name: str) -> tuple[str, int]:
    """Split a photo's name into its frame number, which is its longest, and all the rest."""
    stem = re.sub(r"\.[a-z]+$", "", name.lower().replace("\\", "/"))
    in_file_name = re.compile(r"[0-9]{1,30}").finditer(stem, stem.rfind("/") + 1)
    found = max(in_file_name, key=lambda each: (len(each[0]), each.start()), default=None)
    if found is None:
        return stem, 0
    return (stem[: found.start()] + stem[found.end() :]), int(found[0])
