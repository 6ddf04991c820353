import gc
import weakref

import pytest

from camvig_trainer.run.workers import CAN_FORK, in_workers


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.skipif(not CAN_FORK, reason="needs fork")
def test_workers_inherit_no_garbage():
    cycle = Cycle()
    gc.collect()  # this ages it, so that no automatic collection of young objects frees it
    garbage = weakref.ref(cycle)
    del cycle
    assert list(in_workers(lambda _: garbage() is None, [0], workers=1)) == [True]
