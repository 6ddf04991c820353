"""The only module that touches ComfyUI.

Without ComfyUI the nodes still run, but have no folders, progress bar or offloading.
"""

import asyncio
import copy
import logging
import re
import time
from collections.abc import Callable, Collection
from fractions import Fraction
from pathlib import Path, PureWindowsPath
from typing import Any, Generic, TypeVar

import torch
from PIL import Image
from torch import Tensor, nn

from ..camvig_core import CamViGError
from ..camvig_core.errors import checking
from ..camvig_core.io.atomic import replacing
from ..camvig_core.io.photo import to_bytes
from ..camvig_core.scene.export.splats import Splats

try:
    import folder_paths
    from aiohttp import web
    from comfy import model_management, model_patcher, utils
    from comfy_api.latest import InputImpl, Types
    from server import PromptServer
except ModuleNotFoundError:
    PRESENT = False
else:
    PRESENT = True

Module = TypeVar("Module", bound=nn.Module)
FOLDER = "camvig"
IN_OUTPUT = " [output]"  # ComfyUI's own way to name a file there
_NUMBERED = re.compile(r"_\d{5,}_$")  # how ComfyUI ends the stem of a file that it saves
_BAR_STEPS = 1000
_PREVIEW_SIDE = 512
_PREVIEW_SECONDS = 0.2


def add_model_folder() -> None:
    folder_paths.add_model_folder_path(FOLDER, str(Path(folder_paths.models_dir, FOLDER)))


def add_route(route: str, answer: Callable[[bytes], dict[str, Any]]) -> None:
    async def handle(request: web.Request) -> web.Response:
        # In a thread, so that a long path does not stall the server.
        return web.json_response(await asyncio.to_thread(answer, await request.read()))

    # Scripts that load nodes without starting the server have no instance.
    if server := getattr(PromptServer, "instance", None):
        server.routes.post(route)(handle)


def add_prompt_editor(edit: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    if server := getattr(PromptServer, "instance", None):
        server.add_on_prompt_handler(edit)


def add_sample_inputs(folder: Path) -> None:
    """Copy the templates' sample files into the input folder, without overwriting any."""
    try:
        for sample in folder.glob("*.*"):
            target = Path(folder_paths.get_input_directory(), f"{FOLDER}_{sample.name}")
            if not target.exists():
                with replacing(target) as draft:
                    draft.write_bytes(sample.read_bytes())
    except OSError as error:
        logging.getLogger(__name__).warning("CamViG: no sample inputs for the templates: %s", error)


def model_files() -> dict[str, Path]:
    """List the safetensors in models/camvig and in the `camvig` folders of extra_model_paths."""
    return {
        name.replace("\\", "/"): Path(folder_paths.get_full_path(FOLDER, name) or name)
        for name in (folder_paths.get_filename_list(FOLDER) if PRESENT else ())
        if name.lower().endswith(".safetensors")
    }


def model_folder(name: str) -> Path | None:
    roots = folder_paths.get_folder_paths(FOLDER) if PRESENT else ()
    return next(filter(Path.is_dir, (Path(root, name) for root in roots)), None)


def input_names(suffixes: Collection[str], saved: bool = False) -> list[str]:
    """List the files with these suffixes in the input folder, then in output/camvig.

    `saved` adds the numbered files anywhere in the output folder, as our save nodes write them.
    """
    if not PRESENT:
        return []

    def files_in(folder: Path) -> list[Path]:
        return sorted(x for x in folder.rglob("*") if x.suffix.lower() in suffixes and x.is_file())

    inputs = Path(folder_paths.get_input_directory())
    outputs = Path(folder_paths.get_output_directory())
    return [file.relative_to(inputs).as_posix() for file in files_in(inputs)] + [
        file.relative_to(outputs).as_posix() + IN_OUTPUT
        for file in files_in(outputs if saved else outputs / FOLDER)
        if file.is_relative_to(outputs / FOLDER) or _NUMBERED.search(file.stem)
    ]


@checking("file")
def input_file(name: str) -> Path:
    if name.endswith(IN_OUTPUT):
        file = _inside(folder_paths.get_output_directory(), name.removesuffix(IN_OUTPUT), "output")
    else:
        file = _inside(folder_paths.get_input_directory(), name.removesuffix(" [input]"), "input")
    if not file.is_file():
        raise CamViGError(f"There is no file {name!r}. Put it in ComfyUI's input folder.")
    return file


@checking("filename_prefix")
def new_output_file(prefix: str, suffix: str) -> tuple[Path, str]:
    """Return the next free numbered file for a prefix, and its name for `input_file`."""
    root = folder_paths.get_output_directory()
    if _inside(root, prefix, "output") == Path(root):
        raise CamViGError("The filename_prefix is empty.")
    prefix = PureWindowsPath(prefix).as_posix()
    folder, stem, number, subfolder, _ = folder_paths.get_save_image_path(prefix, root)
    name = f"{stem}_{number:05}_{suffix}"
    return Path(folder, name), Path(subfolder, name).as_posix() + IN_OUTPUT


def _inside(root: str, name: str, kind: str) -> Path:
    """Return the file of that name in `root`, and refuse a name that leads out of it.

    A workflow may be a stranger's, and values that arrive by a link skip ComfyUI's validation.
    """
    # Read the Windows way everywhere, which knows both slashes and drives. Spelling is checked
    # first, because merely resolving a network path would contact its host.
    spelled = PureWindowsPath(name)
    if not (spelled.anchor or ".." in spelled.parts or "\0" in name):
        file = Path(root, *spelled.parts)
        if file.resolve().is_relative_to(Path(root).resolve()):
            return file
    raise CamViGError(f"{name!r} is outside ComfyUI's {kind} folder.")


def stamp(files: Collection[Path]) -> str:
    """Return a text that changes whenever one of the files does."""
    stats = {file: file.stat() for file in files if file.exists()}
    return str([(file.name, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()])


def input_stamp(name: str | None) -> str:
    """Return the `stamp` of the file that a widget names, or "" if there is no such file."""
    try:
        return stamp([input_file(name or "")])
    except CamViGError:
        return ""


def video(frames: Tensor, fps: float) -> Any:
    """Wrap (T, H, W, 3) frames as ComfyUI's VIDEO type."""
    if not PRESENT:
        return None
    rate = Fraction(fps).limit_denominator(1001)
    return InputImpl.VideoFromComponents(Types.VideoComponents(images=frames, frame_rate=rate))


def file_3d(file: Path) -> Any:
    """Wrap a file as ComfyUI's FILE_3D type, which older releases lack."""
    if PRESENT and hasattr(Types, "File3D"):
        return Types.File3D(str(file))
    return withheld("This ComfyUI is too old for 3D files on a wire. Use the model_file output.")


def splat(splats: Splats) -> Any:
    """Wrap splats as ComfyUI's SPLAT type, which older releases lack."""
    if not (PRESENT and hasattr(Types, "SPLAT")):
        return withheld("This ComfyUI is too old for splats on a wire.")
    batch = {name: field[None].contiguous() for name, field in splats._asdict().items()}
    return Types.SPLAT(**batch | {"sh": batch["sh"][:, :, None]})  # it has an axis for the harmonic


def withheld(reason: str) -> Any:
    """Stand in for an output that was not made. A node that is wired to it fails with `reason`."""
    try:
        from comfy_execution.graph import ExecutionBlocker
    except ModuleNotFoundError:
        return None
    return ExecutionBlocker(reason)


def make_room(ram_bytes: int) -> None:
    """Ask for RAM. Newer ComfyUI fills spare RAM with idle models, and frees it when asked."""
    if PRESENT and hasattr(model_management, "ensure_pin_budget"):
        model_management.ensure_pin_budget(ram_bytes)


def make_device_room(working_bytes: int) -> None:
    """Have ComfyUI move models off its device until this much is free there."""
    if device().type != "cpu":
        reserved = model_management.extra_reserved_memory()
        model_management.free_memory(working_bytes + reserved, device())


def device() -> torch.device:
    # With --novram ComfyUI moves no weights, even if told to, but streams them into its own layers.
    if not PRESENT or model_management.vram_state is model_management.VRAMState.NO_VRAM:
        return torch.device("cpu")
    return model_management.get_torch_device()


class Offloaded(Generic[Module]):
    """Weights that ComfyUI moves to its device when asked, and away when it needs the room."""

    def __init__(self, module: Module) -> None:
        self.module = module
        # ComfyUI would measure the state_dict, which leaves out a released tokenizer's weights.
        size = sum(x.nbytes for x in (*module.parameters(), *module.buffers()))
        self.patcher = PRESENT and model_patcher.ModelPatcher(
            module, device(), model_management.unet_offload_device(), size
        )


def fetch(weights: Collection[Offloaded[Any]], working_bytes: int) -> None:
    """Move weights to ComfyUI's device, in one call so that none is evicted for the next."""
    if PRESENT:
        # Load them in full: plain torch layers cannot run while their weights are elsewhere.
        patchers = [each.patcher for each in weights]
        model_management.load_models_gpu(patchers, working_bytes, force_full_load=True)


class Progress:
    """The node's bar and live preview. Each report raises once the user has cancelled."""

    def __init__(self) -> None:
        self._bar = PRESENT and utils.ProgressBar(_BAR_STEPS)
        self._start, self._span, self._shown_at = 0.0, 1.0, -_PREVIEW_SECONDS

    def part(self, start: float, end: float) -> "Progress":
        """Return a reporter for the part of this one's range between two fractions."""
        part = copy.copy(self)
        part._start, part._span = self._start + start * self._span, (end - start) * self._span
        return part

    def shared(self, jobs: int) -> list["Progress"]:
        """Divide this reporter's range equally among several jobs."""
        return [self.part(index / jobs, (index + 1) / jobs) for index in range(jobs)]

    def __call__(self, done: int, total: int, picture: Tensor | None = None) -> None:
        if not self._bar:
            return
        model_management.throw_exception_if_processing_interrupted()
        preview = None
        if picture is not None and time.monotonic() - self._shown_at > _PREVIEW_SECONDS:
            preview = ("JPEG", Image.fromarray(to_bytes(picture)), _PREVIEW_SIDE)
            self._shown_at = time.monotonic()
        share = self._start + self._span * done / total
        self._bar.update_absolute(round(share * _BAR_STEPS), _BAR_STEPS, preview)
