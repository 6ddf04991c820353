import pytest
from PIL import ExifTags, Image

from camvig_core import CamViGError
from camvig_core.io.photo import read_photo, to_tensor
from camvig_core.io.photo_tags import exif_fov

CANON = {"FocalLength": 50, "ExifImageWidth": 6000, "ExifImageHeight": 4000}
SPHERE = {"FullPanoWidthPixels": 800, "CroppedAreaImageWidthPixels": 800}


@pytest.mark.parametrize(
    ("tags", "aspect", "fov"),
    [
        ({"FocalLengthIn35mmFilm": 50}, 3 / 2, 39.6),
        ({"FocalLengthIn35mmFilm": 50}, 2 / 3, 27.0),
        ({"FocalLengthIn35mmFilm": 26}, 4 / 3, 67.3),
        (CANON | {"FocalPlaneXResolution": 6000 / 36 * 25.4}, 3 / 2, 39.6),
        (CANON | {"FocalPlaneXResolution": 6000 / 6 * 25.4}, 3 / 2, None),
        (CANON, 3 / 2, None),
        ({"FocalLengthIn35mmFilm": 0}, 1, None),
        ({"FocalLengthIn35mmFilm": 65535}, 1, None),
        ({}, 1, None),
    ],
)
def test_the_lens_is_read_from_exif(tmp_path, tags, aspect, fov):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: x for name, x in tags.items()})
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as image:
        assert exif_fov(image, aspect) == fov


@pytest.mark.parametrize("name", ["a.DNG", "renamed.tif"])
def test_a_raw_files_thumbnail_is_not_taken_for_the_photo(tmp_path, name):
    Image.new("RGB", (12, 8)).save(tmp_path / name, "TIFF", tiffinfo={254: 1})
    with pytest.raises(CamViGError, match=f"{name} .*raw file"):
        read_photo(tmp_path / name)
    with Image.open(tmp_path / name) as image, pytest.raises(CamViGError, match="thumbnail"):
        to_tensor(image)


@pytest.mark.parametrize("form", ['GPano:{0}="{1}" ', "<GPano:{0}>{1}</GPano:{0}>"])
@pytest.mark.parametrize(
    ("tags", "size", "refused"),
    [
        ({}, (80, 40), True),
        (SPHERE | {"CroppedAreaImageHeightPixels": 200}, (80, 20), True),
        (SPHERE | {"CroppedAreaImageHeightPixels": 400}, (60, 40), False),  # cropped since
        (
            SPHERE | {"FullPanoWidthPixels": 4000, "CroppedAreaImageHeightPixels": 400},
            (80, 40),
            False,
        ),
    ],
)
def test_a_photo_sphere_is_refused_and_a_narrow_part_of_one_read(
    tmp_path, form, tags, size, refused
):
    xmp = "".join(
        form.format(*each) for each in (tags | {"ProjectionType": "equirectangular"}).items()
    )
    Image.new("RGB", size).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        image.info["xmp"] = xmp.encode()
        if refused:
            with pytest.raises(CamViGError, match="360° panorama or photo sphere"):
                to_tensor(image)
        else:
            assert to_tensor(image).shape == (size[1], size[0], 3)
