import os
import subprocess
import sys
from contextlib import contextmanager

import pytest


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
