import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def torchrun():
    """Run a script or module as two CPU processes on the loopback interface."""

    def torchrun(*arguments):
        launch = "--nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
        program = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        subprocess.run(
            [*program, *launch.split(), *arguments],
            env=os.environ | loopback | {"CUDA_VISIBLE_DEVICES": ""},
            check=True,
            timeout=900,
        )

    return torchrun


@pytest.fixture
def full_disk(capsys):  # or the limit would hit the files that capture the output
    """Within the block, no file can grow past so many bytes."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def full_disk(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return full_disk


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    """Twelve dark photos. Every other one shows a red thing, and has its mask."""
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    (folder / "masks").mkdir()
    for number in range(12):
        photo, mask = (
            rng.integers(80, size=(150, 200, 3), dtype=np.uint8),
            np.zeros((150, 200), "B"),
        )
        if number % 2:
            mask[20:130, 40 + number : 120 + number] = 3
            photo[mask > 0, 0] = 250
            Image.fromarray(mask).save(folder / f"masks/{number:02}.png")
        Image.fromarray(photo).save(folder / f"{number:02}.png")
    return folder
