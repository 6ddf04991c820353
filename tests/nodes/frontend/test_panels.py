"""What a node shows besides its viewport: reports, warnings, units and hidden widgets."""

import re
from datetime import date

import pytest
from playwright.sync_api import expect

from .user import GENERATE, PHOTO, SLIDE, classic_only


@classic_only
def test_a_warning_shows_on_a_node_that_had_no_report(user):
    user.build("title", title=("CamViGOverlay", {"overlay": ["photo", 0]}))
    user.run()
    expect(user.part("warning")).to_contain_text("solid card")


@classic_only
def test_framings_amount_is_reset_when_its_unit_changes(user):
    user.build("path", path=("CamViGFraming", {"amount": 9}))
    user.until(lambda: user.js("widget('path', 'amount').label") == "amount (degrees)")
    user.set("path", preset="sway")
    assert user.value("path", "amount") == 9
    user.set("path", preset="push_in")
    assert user.value("path", "amount") == 0


def test_a_saved_path_can_be_chosen_at_once(user):
    prefix = f"camvig/<b>{len(user.backend.history)}"
    save = "CamViGSavePath", {"path": ["path", 0], "filename_prefix": f"{prefix}%date:yyyy%"}
    user.build("save", "load", path=SLIDE, save=save, load=("CamViGImportPath", {}))
    user.js("() => { titled('load').mode = 2 }")
    user.run()
    name = f"{prefix}{date.today().year}_00001_.json [output]"
    expect(user.part("report")).to_have_text(name)
    user.until(lambda: name in user.js("() => widget('load', 'file').options.values"))


def test_verdicts_are_numbered_kept_across_tabs_and_marked_when_stale(user):
    judge = "CamViGFlowEval", {"frames": ["generate", 0], "path": ["path", 0]}
    stale = re.compile(r"Stale: the inputs have changed since this run\.\d of 2 clips obeyed")
    batch = "LoadImage", {"image": "batch.png"}
    user.build("judge", photo=batch, path=SLIDE, judge=judge, **GENERATE)
    user.run()
    expect(user.part("report")).to_contain_text("Clip 2: ")
    expect(user.part("report")).not_to_contain_text("Stale")
    user.set("path", amount=0.05)
    expect(user.part("report")).to_contain_text(stale)
    user.js("""async () => {
      dispatchEvent(new Event("mouseup"));
      const tab = app.extensionManager.workflow.activeWorkflow;
      await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
      await app.loadGraphData(tab.activeState, true, true, tab);
    }""")
    expect(user.part("report")).to_contain_text(stale)
    user.set("path", amount=0.1)
    expect(user.part("report")).not_to_contain_text("Stale")


@classic_only
def test_a_verdict_is_fresh_though_draw_depth_and_the_seed_changed_by_themselves(user):
    judge = "CamViGFlowEval", {"frames": ["generate", 0], "path": ["path", 0]}
    size = "GetImageSize", {"image": ["generate", 5]}
    user.build("judge", path=SLIDE, judge=judge, size=size, **GENERATE)
    user.run()
    assert user.value("generate", "control_after_generate") == "fixed"
    user.set("generate", control_after_generate="randomize", seed=7)
    user.set("path", amount=0.05)
    expect(user.part("report")).to_contain_text("Stale")
    user.set("path", amount=0.1)
    expect(user.part("report")).not_to_contain_text("Stale")


@pytest.mark.parametrize("user", ["vue"], indirect=True)
def test_rarely_used_widgets_are_hidden_as_advanced(user):
    user.build("path", path=("CamViGPhotoToVideo", PHOTO))
    node = user.page.locator(".lg-node:has(.camvig-view)")
    expect(node).to_contain_text("duration")
    expect(node).not_to_contain_text("long_side")
