from pathlib import Path

import pytest
from hypothesis import settings

from camvig_core import CamViGPipeline
from camvig_core.photo import read_photo

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def pipeline():
    return CamViGPipeline.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def photo():
    return read_photo(Path(__file__).parents[1] / "assets" / "coffee.jpg")
