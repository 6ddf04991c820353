"""The two ways in which CamViG ships: a wheel for pip, and an archive for the Comfy Registry."""

import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FLAGGED = r"import_module|os\.environ|subprocess|pickle|\.bind\(|\.connect\("
"""Text that the Registry's scan is reported to flag."""
NEEDED = {
    # LiteGraph's own call for wiring two nodes, with which Aim adds a PickPoint.
    ("camvig_nodes/web/viewport/aiming.js", ".connect("),
    # The public names are imported lazily, so that the command starts without torch.
    ("camvig_core/__init__.py", "import_module"),
    # The released tokenizer's file is a pickle, which is read without running code from it.
    ("camvig_core/models/tokenizers/open_magvit2/weights.py", "pickle"),
}


def test_the_wheel_holds_both_commands_and_the_weights(tmp_path):
    for name in "camvig_core", "trainer":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "LICENSE":
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {"camvig_core/cli/main.py", "camvig_trainer/cli.py"} <= names
    assert any(name.endswith(".safetensors") for name in names)


def test_the_registrys_archive_holds_only_what_the_nodes_need(published):
    folders = {each.name for each in published.iterdir() if each.is_dir()}
    assert folders == {"assets", "camvig_core", "camvig_nodes", "workflows"}
    found = {
        (file.relative_to(published).as_posix(), text)
        for file in published.rglob("*")
        if file.suffix in (".py", ".js")
        for text in re.findall(FLAGGED, file.read_text(encoding="utf-8"))
    }
    assert found == NEEDED


def test_the_archive_has_every_module_that_it_imports_and_no_video_codec(published):
    for file in published.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                assert "av" not in {each.name for each in node.names}, file
            elif isinstance(node, ast.ImportFrom) and node.level and node.module:
                module = file.parents[node.level - 1].joinpath(*node.module.split("."))
                assert module.is_dir() or module.with_suffix(".py").is_file(), (file, module)


def test_a_clean_unpack_of_the_archive_makes_a_video(published):
    script = """
import importlib.util, sys, torch
sys.modules["camvig_core"] = sys.modules["camvig_trainer"] = None  # so that only the archive serves
spec = importlib.util.spec_from_file_location("a-pack", "__init__.py")
pack = sys.modules["a-pack"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(pack)
settings = dict(preset="orbit", duration=0.1, aspect="photo", amount=0, long_side=0, fov=0)
made = pack.NODE_CLASS_MAPPINGS["CamViGPhotoToVideo"]().run(photo=torch.rand(32, 48, 3), **settings)
print(*made["result"][1][0].shape)
"""
    shape = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=published, text=True)
    assert shape.split() == ["2", "32", "48", "3"]
