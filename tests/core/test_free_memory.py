from types import SimpleNamespace

import psutil
import pytest

from camvig_core import memory


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=1000))


def test_swap_counts_where_it_can_be_read(monkeypatch):
    def without_counters():
        raise RuntimeError("PdhAddEnglishCounterW failed")

    assert memory.free_bytes() == 6000
    monkeypatch.setattr(psutil, "swap_memory", without_counters)
    assert memory.free_bytes() == 5000


@pytest.mark.parametrize(
    ("folder", "limit", "used", "prefix"),
    [("", "max", "current", ""), ("memory", "limit_in_bytes", "usage_in_bytes", "total_")],
)
def test_a_containers_file_cache_is_free(tmp_path, folder, limit, used, prefix):
    (group := tmp_path / folder).mkdir(exist_ok=True)
    (group / f"memory.{used}").write_text("1900\n")
    (group / "memory.stat").write_text(f"{prefix}inactive_file 700\n{prefix}active_file 50\nx 9\n")
    for text, free in ("2000\n", 850), ("max\n", 6000), (f"{2**63}\n", 6000):
        (group / f"memory.{limit}").write_text(text)
        assert memory.free_bytes() == free
