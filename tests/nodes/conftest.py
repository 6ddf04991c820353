"""The pack as ComfyUI loads it, over a small stand-in for ComfyUI."""

import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch

ROOT = Path(__file__).parents[2]


class Folders:
    """ComfyUI's `folder_paths`, as far as we use it."""

    def __init__(self, base):
        self.base, self.models_dir, self.models = base, str(base / "models"), [base / "extra"]
        for name in "input", "output", "extra", "models/camvig":
            (base / name).mkdir(parents=True)

    def get_input_directory(self):
        return str(self.base / "input")

    def get_output_directory(self):
        return str(self.base / "output")

    def add_model_folder_path(self, kind, folder):
        self.models.append(Path(folder))

    def get_folder_paths(self, kind):
        return self.models

    def get_filename_list(self, kind):
        return [str(file.relative_to(root)) for root in self.models for file in root.rglob("*.*")]

    def get_full_path(self, kind, name):
        return next(root / name for root in self.models if (root / name).exists())

    def get_save_image_path(self, prefix, root):
        file = Path(root, prefix)
        file.parent.mkdir(parents=True, exist_ok=True)
        number = 1 + len(list(file.parent.glob(f"{file.name}_*")))
        return file.parent, file.name, number, Path(prefix).parent, prefix


@pytest.fixture(scope="session")
def comfy(tmp_path_factory):
    folders = Folders(tmp_path_factory.mktemp("ComfyUI"))
    core = MagicMock()
    core.model_management.get_torch_device.return_value = torch.device("cpu")
    core.model_management.extra_reserved_memory.return_value = 0
    types = SimpleNamespace(VideoComponents=SimpleNamespace, File3D=Path, SPLAT=SimpleNamespace)
    latest = SimpleNamespace(
        Types=types, InputImpl=SimpleNamespace(VideoFromComponents=lambda x: x)
    )
    others = {"server": MagicMock(), "aiohttp": MagicMock(), "comfy_api.latest": latest}
    return SimpleNamespace(folder_paths=folders, comfy=core, **others)


@pytest.fixture(scope="session")
def pack(comfy):
    spec = importlib.util.spec_from_file_location("ComfyUI-CamViG", ROOT / "__init__.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in vars(comfy).items():
            patch.setitem(sys.modules, name, stand_in)
        spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def run(pack):
    """Run a node, with its widgets at their defaults unless given. Returns outputs by name."""

    def run(name, **given):
        node = pack.NODE_CLASS_MAPPINGS[f"CamViG{name}"]
        defaults = {
            key: options.get("default", kind[0])
            for key, (kind, options) in node.INPUT_TYPES()["required"].items()
            if key not in given
        }
        inputs = defaults | given
        if getattr(node, "INPUT_IS_LIST", False):
            inputs = {key: it if isinstance(it, list) else [it] for key, it in inputs.items()}
        returned = getattr(node(), node.FUNCTION)(**inputs)
        outputs = zip(getattr(node, "RETURN_NAMES", ()), returned.get("result", ()), strict=True)
        return SimpleNamespace(ui=returned["ui"], **dict(outputs))

    return run


@pytest.fixture(scope="session")
def model(run):
    return run("Load").model


@pytest.fixture(scope="session")
def path(run):
    return run("CameraPath", move="right", frames=5, easing="linear").path


@pytest.fixture(scope="session")
def small(photo):
    """A batch of one photo of 120x80."""
    return photo[None, ::5, ::5]


@pytest.fixture(scope="session")
def small_scene(run, model, small):
    return run("BuildScene", model=model, photo=small).scene[0]


@pytest.fixture
def bar(comfy):
    comfy.comfy.reset_mock(side_effect=True)
    yield (update := comfy.comfy.utils.ProgressBar.return_value.update_absolute)
    update.side_effect = None
    comfy.comfy.reset_mock(side_effect=True)


@pytest.fixture(scope="session")
def ask(pack):
    """The answer of one of the viewport's routes, as the page would get it."""
    routes = pack.camvig_nodes.viewport.routes.ROUTES
    return lambda route, **request: routes[f"/camvig/{route}"](json.dumps(request).encode())
