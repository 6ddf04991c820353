import threading

import pytest
import torch

from camvig_core import CameraPath, CamViGPipeline
from camvig_core.errors import collecting_warnings, warn
from camvig_core.threads import together

pytestmark = pytest.mark.usefixtures("three_threads")


def test_two_steps_run_at_once_and_share_the_threads_and_the_callers_state():
    meeting = threading.Barrier(2, timeout=30)

    def step():
        meeting.wait()
        warn(f"{torch.get_num_threads()} threads")
        return torch.get_num_threads(), torch.is_grad_enabled()

    with torch.no_grad(), collecting_warnings() as warnings:
        assert together(step, step) == ((2, False), (1, False))
    assert len(warnings) == 2 and torch.get_num_threads() == 3


def test_a_step_may_change_a_tensor_that_was_made_in_inference_mode():
    with torch.inference_mode():
        assert together(int, torch.zeros(1).add(1).neg_)[1] == -1


@pytest.mark.parametrize("steps", [(lambda: 1 / 0, int), (int, lambda: 1 / 0)])
def test_either_steps_error_is_raised_and_the_threads_are_given_back(steps):
    with pytest.raises(ZeroDivisionError):
        together(*steps)
    assert torch.get_num_threads() == 3


def test_a_scene_reports_its_progress_on_the_callers_thread(pipeline, photo):
    callers, fresh = set(), CamViGPipeline(pipeline.model, pipeline.inpainter)
    path = CameraPath.move("right", 0.1, 2)
    fresh.scene(photo[::4, ::4], path, progress=lambda *_: callers.add(threading.get_ident()))
    assert callers == {threading.get_ident()}
