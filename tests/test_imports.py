"""import-linter holds the direction between folders. This holds it between any two files."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp


def test_no_file_imports_itself_by_way_of_others(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    graph = grimp.build_graph("camvig_core", "camvig_nodes", "camvig_trainer", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises on a cycle, and names it
    assert order.index("camvig_trainer.task") < order.index("camvig_trainer.cli")
