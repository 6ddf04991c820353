import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import camvig_core
from camvig_core import Sampling, cli
from camvig_core.camera.moves import EASINGS, MOVES
from camvig_core.camera.path import DEFAULT_FOV, DEFAULT_FRAMES
from camvig_core.camera.style import LOOPS
from camvig_core.cli import flag_values, flags
from camvig_core.io.photo import to_bytes
from camvig_core.render.look import DEFAULT_BLUR
from camvig_core.scene.settings import MAX_DEPTH_STRENGTH
from camvig_core.shots.presets import PRESETS
from camvig_core.video_file import DEFAULT_FPS


def modules_after(*lines):
    """Run these commands in a new Python, and return their statuses and the imported modules."""
    script = f"""
import sys
from camvig_core.cli import main
for line in {lines}:
    try:
        print("status", main(line.split()))
    except SystemExit as stop:
        print("status", stop.code)
print(*sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    return re.findall(r"^status (\d+)", printed, re.MULTILINE), set(
        printed.splitlines()[-1].split()
    )


def test_help_and_bad_flags_import_no_large_library():
    statuses, modules = modules_after(
        "--help",
        "--version",
        "generate --help",
        "generate a.jpg -o a.mp4 --preset sway --size 9:16 --aim 0.5,0.5 --device cpu --no-such",
        "generate a.jpg -o a.mp4 --move sideways",
        "generate a.jpg -o a.mp4 --ken-burns 0,0,1,1 0,0,2,2",
    )
    assert statuses == list("000222")
    assert not modules & {"torch", "numpy", "scipy", "PIL", "tqdm", "psutil"}


def test_the_program_keeps_its_status_its_output_and_others_exit_handlers():
    script = """
import atexit, sys
from camvig_core import cli
sys.modules["camvig_core.cli.main"].main = lambda: atexit.register(print, "tidied") and 2
sys.exit(cli.program())
"""
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=buffered)
    assert (done.returncode, done.stdout.strip()) == (2, b"tidied")


def test_drawing_from_a_saved_scene_imports_no_network(tmp_path, studio, texture):
    studio.scene(texture(32, 32)).save(scene := tmp_path / "s.safetensors")
    statuses, modules = modules_after(f"generate {scene} --preset sway --frames 2 -o {scene}.mp4")
    assert statuses == ["0"] and "camvig_core.scene.scene" in modules
    assert not modules & {"camvig_core.models", "camvig_core.pipeline", "transformers"}


def test_a_photos_video_imports_neither_transformers_nor_torchs_compiler(tmp_path, photo):
    Image.fromarray(to_bytes(photo[::10, ::10])).save(file := tmp_path / "photo.png")
    statuses, modules = modules_after(f"generate {file} --preset sway --frames 2 -o {file}.mp4")
    assert statuses == ["0"] and "camvig_core.pipeline" in modules
    assert not modules & {"transformers", "torch._dynamo", "sympy", "scipy.interpolate"}


def test_every_public_name_can_be_imported():
    assert [
        getattr(camvig_core, name).__name__ for name in camvig_core.__all__
    ] == camvig_core.__all__
    assert not hasattr(camvig_core, "Nothing")


def test_the_flags_names_and_defaults_are_the_cores(capsys):
    for name, table in (
        ("MOVES", MOVES),
        ("PRESETS", PRESETS),
        ("EASINGS", EASINGS),
        ("LOOPS", LOOPS),
    ):
        assert set(getattr(flag_values, name)) == set(table)
    assert flags.FPS == DEFAULT_FPS
    with pytest.raises(SystemExit):
        cli.main(["generate", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    for words in (
        f"the photo's, or {DEFAULT_FOV:g})",
        f"--frames N default: {DEFAULT_FRAMES},",
        f"with a focus: {DEFAULT_BLUR:g})",
        f"a flat card, to {MAX_DEPTH_STRENGTH:g} ",
        f"TEMPERATURE default: {Sampling.temperature:g} ",
        f"GUIDANCE default: {Sampling.guidance:g}",
    ):
        assert words in shown


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--version"])
    name, version = capsys.readouterr().out.split()
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert f'name = "{name}"\nversion = "{version}"' in project


@pytest.mark.parametrize(
    ("given", "advice"),
    [("--preset dolly_zoom", "--move dolly_zoom"), ("--move push-in", "--preset push_in")],
)
def test_a_name_given_to_the_wrong_flag_points_to_the_right_one(capsys, given, advice):
    assert cli.main(f"generate a.jpg -o a.mp4 {given}".split()) == 2
    assert capsys.readouterr().err.endswith(f"Use {advice}.\n")
