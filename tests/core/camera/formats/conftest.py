import json

import pytest


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write
