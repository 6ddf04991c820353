"""Puts the data that the command line names into a recipe's [[data]] tables."""

from pathlib import Path

from camvig_core.errors import CamViGError

from .tables import Table, tables_under

SCENE_KINDS = ("capture", "splat")
PHOTO_KINDS = ("stills", "photos", "pans", "whole_photos")
_SHARED_KEYS = ("clips", "held_out", "whole", "moves")


def with_data(
    recipe: Table, captures: list[Path] | None, videos: Path | None, photos: Path | None
) -> Table:
    """Return the recipe with these paths in place of its own. Applying it twice changes nothing."""
    sources = tables_under(recipe, "data")
    for flag, path, kinds in ("--videos", videos, ("video",)), ("--photos", photos, PHOTO_KINDS):
        if path:
            chosen = _of_kinds(sources, kinds, flag)
            sources = [each | {"path": _full(path)} if each in chosen else each for each in sources]
    if captures:
        scenes = _of_kinds(sources, SCENE_KINDS, "--captures")
        first, others = sources.index(scenes[0]), [each for each in sources if each not in scenes]
        sources = [*others[:first], *(_scene(path, scenes) for path in captures), *others[first:]]
    return recipe | {"data": sources}


def with_labels(recipe: Table, labels: Path) -> Table:
    """Return the recipe with this file of sky and water boxes in each stage that reads one."""
    stages, keys = tables_under(recipe, "stage"), {"labels": _full(labels)}
    if not any(stage.get("living_share") for stage in stages):
        raise CamViGError("--labels is for a stage with a living_share, and it has none")
    return recipe | {"stage": [it | keys if it.get("living_share") else it for it in stages]}


def completed(recipe: Table) -> Table:
    """Check that the flags gave a shipped recipe the paths that it needs.

    Videos are optional, so a video source with no path is dropped.
    """
    sources = tables_under(recipe, "data")
    for source in (each for each in sources if not (each.get("path") or each.get("demo"))):
        if source["kind"] in SCENE_KINDS:
            raise CamViGError("it needs --captures, with one or more captures or splat files")
        if source["kind"] in PHOTO_KINDS and source["kind"] != "stills":
            raise CamViGError("it needs --photos, with a folder of photos")
    return recipe | {"data": [it for it in sources if it["kind"] != "video" or it.get("path")]}


def _of_kinds(sources: list[Table], kinds: tuple[str, ...], flag: str) -> list[Table]:
    if chosen := [source for source in sources if source.get("kind") in kinds]:
        return chosen
    raise CamViGError(f"it has no [[data]] table that takes {flag}")


def _scene(path: Path, scenes: list[Table]) -> Table:
    """Return the table for one capture or splat file, with the settings of the recipe's own."""
    kind = "splat" if path.suffix.lower() == ".ply" else "capture"
    alike = [scene for scene in scenes if scene["kind"] == kind]
    keys = alike[0] if alike else {k: v for k, v in scenes[0].items() if k in _SHARED_KEYS}
    return {k: v for k, v in keys.items() if k != "demo"} | {"kind": kind, "path": _full(path)}


def _full(path: Path) -> str:
    """Resolve a path from the working directory. A recipe's own paths start from its folder."""
    return str(path.expanduser().resolve())
