import json

import pytest

from camvig_core.errors import CamViGError
from camvig_trainer.data.labels import (
    KINDS,
    SHIPPED_LABELS,
    SKY,
    STILL,
    UNKNOWN,
    labelled_cells,
    read_labels,
)

LABELS = {"été.jpg": {"sky": [[0, 0, 1, 0.5]], "still": [[0.75, 0.25, 1, 1]]}}


def of_a_photo(boxes):
    return f'{{"version": 1, "photos": {{"a.jpg": {boxes}}}}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_read_as_editors_save_them(tmp_path, encoding):
    text = json.dumps({"version": 1, "photos": LABELS}, ensure_ascii=False, indent=1)
    (tmp_path / "labels.json").write_text(text, encoding, newline="\r\n")
    assert read_labels(tmp_path / "labels.json") == LABELS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"version": 1,,', "JSON at line 2"),
        ('{"é": 1}', "UTF-8"),
        ("[]", 'needs "version"'),
        ('{"version": 2}', "update CamViG"),
        ('{"version": 1, "a.jpg": {}}', 'needs "photos"'),
        (of_a_photo("[[0, 0, 1, 1]]"), "'a.jpg' needs its boxes by kind"),
        (of_a_photo('{"sea": []}'), "the kind 'sea'"),
        (of_a_photo('{"sky": [], "sky": []}'), "'sky' is given twice"),
        (of_a_photo('{"sky": [0, 0, 1, 1]}'), "a list of sky boxes"),
        (of_a_photo('{"sky": [[0, 0, 640, 200]]}'), "640, 200.*shares of the photo"),
        (of_a_photo('{"sky": [[0, 0.6, 1, 0.4]]}'), "right and bottom"),
        (of_a_photo('{"sky": [[0, 0, 1, 0,5]]}'), "four numbers"),
        (of_a_photo('{"sky": [[0, 0, 1, "1"]]}'), "four numbers"),
        (of_a_photo('{"sky": [[0, 0, 1, NaN]]}'), "four numbers"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "labels.json").write_text(text, "latin-1")
    with pytest.raises(CamViGError, match=f"labels.json.*{cause}"):
        read_labels(tmp_path / "labels.json")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(CamViGError, match="No such file"):
        read_labels(tmp_path / "labels.json")


def test_cells_in_no_box_or_in_boxes_of_two_kinds_are_unknown():
    assert labelled_cells(LABELS["été.jpg"], 4).tolist() == [
        [SKY] * 4,
        [SKY] * 3 + [UNKNOWN],
        *[[UNKNOWN] * 3 + [STILL]] * 2,
    ]


def test_no_shipped_box_is_lost_to_one_of_another_kind():
    labels = read_labels(SHIPPED_LABELS)
    assert len(labels) > 100
    for name, boxes in labels.items():
        cells = labelled_cells(boxes, 20)
        for kind, each in boxes.items():
            own = labelled_cells({kind: each}, 20) != UNKNOWN
            assert (cells[own] == KINDS.index(kind)).all(), name
