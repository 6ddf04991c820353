import threading
import time

import pytest
import torch

from camvig_core import Finish, threads
from camvig_core.progress import ignore
from camvig_core.render import textures
from camvig_core.threads import in_order


def threads_of_a_new_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    return found[0]


def test_workers_keep_order_run_little_ahead_and_leave_torchs_threads_alone(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 3)
    before, begun = (torch.get_num_threads(), threads_of_a_new_thread()), []
    results = in_order(
        lambda item: begun.append(item) or (item, torch.get_num_threads()), range(50), 3
    )
    assert [next(results) for _ in range(5)] == [(item, 1) for item in range(5)]
    results.close()
    assert len(begun) <= 8
    assert (torch.get_num_threads(), threads_of_a_new_thread()) == before


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_workers_end_if_not_all_of_them_start(monkeypatch, error):
    barriers, begun = [], []

    class Barrier(threading.Barrier):
        def wait(self):
            barriers.append(self)
            return super().wait(timeout=5)  # so that the test fails where it would hang

    def start(thread, start=threading.Thread.start):
        if begun:
            raise error
        begun.append(time.monotonic())
        start(thread)

    monkeypatch.setattr(threads, "_cores", lambda: 3)
    monkeypatch.setattr(threading, "Barrier", Barrier)
    monkeypatch.setattr(threading.Thread, "start", start)
    with pytest.raises(error):
        next(in_order(str, range(9), 3))
    assert barriers and time.monotonic() - begun[0] < 5


def test_workers_draw_the_same_frames_as_comfyui_calls_us(studio, texture, monkeypatch):
    path, finish, videos = studio.move("orbit_left", frames=5), Finish((400, 300)), []
    with torch.inference_mode():
        scene = studio.scene(texture(60, 80), depth=studio.square()[1].clamp(min=2))
        for count in (1, 3):
            monkeypatch.setattr(threads, "_cores", lambda count=count: count)
            videos.append(scene.render(path, finish).frames)
    assert (videos[0] - videos[1]).abs().max() < 1.5 / 255


@pytest.mark.parametrize("scale", [0.4, 0.8])
def test_resampling_skips_only_what_does_not_show(studio, texture, monkeypatch, scale):
    scene = studio.scene(texture(120, 120), depth=studio.square(120)[1].clamp(min=2))
    view, cut = scene.key_views[0], textures._Window.cut
    monkeypatch.setattr(textures, "BAND_PIXELS", 0)
    monkeypatch.setattr(textures, "LEAST_BAND_ROWS", 5)
    inputs = view, scene.photo.numpy(), scale, view.layout.box, ignore
    sparing = textures.Textures.of(*inputs).colours
    monkeypatch.setattr(textures._Window, "cut", lambda window, plane, *_: cut(window, plane))
    assert abs(textures.Textures.of(*inputs).colours.astype(int) - sparing).max() <= 2


@pytest.mark.parametrize("doubled", [True, False])
def test_bands_of_textures_leave_no_seams(studio, texture, monkeypatch, doubled):
    scene = studio.scene(texture(120, 120), depth=studio.square(120)[1].clamp(min=2))
    view, made = scene.key_views[0], []
    monkeypatch.setattr(threads, "_cores", lambda: 3)
    monkeypatch.setattr(textures, "MOST_DOUBLED", 10**7 * doubled)
    monkeypatch.setattr(textures, "BAND_PIXELS", 0)
    for rows in (1000, 3):
        monkeypatch.setattr(textures, "LEAST_BAND_ROWS", rows)
        made.append(textures.Textures.of(view, scene.photo.numpy(), 1, view.layout.box, ignore))
    whole, banded = made
    assert whole.alphas.shape[1] == (1 + doubled) * view.layout.shape[0]
    assert (whole.colours == banded.colours).all() and (whole.alphas == banded.alphas).all()
