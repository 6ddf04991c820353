"""The `camvig-train` command's arguments. What each sub-command does is in commands.py."""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

UNFINISHED = 75  # EX_TEMPFAIL: try again
RECIPE_HELP = "a .toml file, or a shipped recipe's name, such as smoke"
CAPTURE_HELP = "a transforms.json, COLMAP or LLFF capture"
SCENE_HELP = f"{CAPTURE_HELP}, or a Gaussian-splat .ply"


def main(arguments: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    # This answers --help at once, before the slow import of torch.
    _parser(argparse.ArgumentParser).parse_args(arguments)
    from safetensors import SafetensorError

    from camvig_core.cli.conduct import Parser, stopping_like_ctrl_c
    from camvig_core.errors import CamViGError
    from camvig_core.memory import is_out_of_memory

    options = _parser(Parser).parse_args(arguments, argparse.Namespace(started=started))
    try:
        from . import commands
    except ModuleNotFoundError as error:
        return _refuse(f"Training needs {error.name}: pip install -e '.[train]'")
    try:
        with stopping_like_ctrl_c():
            finished = getattr(commands, options.command.replace("-", "_"))(options)
    except CamViGError as error:
        return _refuse(error.worded(options.flags))
    except SafetensorError as error:  # how safetensors reports a full disk
        return _refuse(str(error))
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return _refuse("Out of memory: raise accumulate, or ask for a smaller batch, model or fit.")
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may have closed
            print("Interrupted. The same command resumes from the last save.", file=sys.stderr)
        return 130
    if finished is False:
        print("Stopped at the time limit. The same command resumes.", file=sys.stderr)
        # torchrun takes any other status for a crash.
        return 0 if "RANK" in os.environ else UNFINISHED
    return 0


def _refuse(reason: str) -> int:
    print(f"camvig-train: {reason}", file=sys.stderr)
    return 1


def _positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return float(text)


def _parser(kind: type[argparse.ArgumentParser]) -> argparse.ArgumentParser:
    folders = kind(add_help=False)
    add = folders.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the run's folder")
    add("--cache", type=Path, metavar="DIR", help="clips, for runs to share (default: OUT/data)")
    training = kind(add_help=False, parents=[folders])
    add = training.add_argument
    add("--minutes", type=_positive, default=float("inf"), help="save and stop after this long")
    add("--accept-changes", action="store_true", help="resume although the recipe has changed")
    start_from: dict[str, Any] = {"metavar": "FILE", "help": 'a checkpoint, or "bundled"'}

    inputs = kind(add_help=False)
    add = inputs.add_argument
    add("recipe", help=RECIPE_HELP)
    add("--captures", type=Path, nargs="+", metavar="PATH", help=f"each {SCENE_HELP}")
    add("--videos", type=Path, metavar="PATH", help="an ordinary video, or a folder of them")
    add("--photos", type=Path, metavar="DIR", help="a folder of photos")
    add("--labels", type=Path, metavar="FILE", help="boxes around those photos' sky and water")
    add("--start-from", **start_from)

    parser = kind("camvig-train", description="Train CamViG models.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *parents: argparse.ArgumentParser) -> Any:
        made = commands.add_parser(name, help=purpose, description=purpose, parents=parents)
        return made.add_argument

    command("run", "train a recipe into OUT/model.safetensors, or resume it", training, inputs)

    add = command("tune", "fine-tune a checkpoint on a capture of your own", training)
    add("capture", type=Path, help=SCENE_HELP)
    add("--start-from", **start_from)
    add(
        "--videos",
        type=Path,
        metavar="PATH",
        help="ordinary videos to mix in, with no camera paths",
    )
    add("--clips", type=int, help="clips to render from the capture")
    add("--steps", type=int, help="training steps of each stage")
    add("--fit-steps", type=int, help="steps for the radiance field")

    command("data", "check a recipe and make its clips, without training", folders, inputs)

    add = command("fit", "fit a radiance field, and print its PSNR on held-out photos", folders)
    add("capture", type=Path, help=CAPTURE_HELP)
    add("--fit-steps", type=int, help="steps for the radiance field")

    add = command("sheet", "draw a contact sheet of the clips under a folder")
    add("folder", type=Path, help="a run or a cache")
    add("-o", "--output", type=Path, required=True, metavar="SHEET.png")
    add("--rows", type=int, default=12)

    videos = {"type": int, "default": 40, "help": "held-out videos to generate (default: 40)"}
    add = command("flow-error", "the paper's total-flow MSE, beside baselines", folders)
    add("--checkpoint", default="bundled", **start_from)
    add("--videos", **videos)
    add("--likelihood", action="store_true", help="also tell each true clip's direction by loss")

    add = command("mixtures", "the paper's Figure 3: that error over training, by mix", training)
    add("recipe", nargs="?", default="mixtures", help=f"{RECIPE_HELP}; its last stage is varied")
    add("--start-from", **start_from)
    add("--videos", **videos)
    return parser
