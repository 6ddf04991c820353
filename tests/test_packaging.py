"""The Comfy Registry's archive must still be a package that pip can build."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_what_comfyignore_leaves_builds_a_whole_wheel(tmp_path):
    def tracked(*options):
        listed = subprocess.check_output(["git", "ls-files", "-z", *options], cwd=ROOT, text=True)
        return set(filter(None, listed.split("\0")))

    kept = tracked() - tracked("--cached", "--ignored", "--exclude-from=.comfyignore")
    assert not any(name.startswith("tests/") for name in kept)
    for name in kept:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {"camvig_core/cli/main.py", "camvig_trainer/cli.py"} <= names
    assert any(name.endswith(".safetensors") for name in names)
