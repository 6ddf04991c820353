import os
import subprocess
import sys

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
