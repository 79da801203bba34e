import io

import numpy as np
import pillow_heif
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

from drr import InputError
from drr.vision.images import read_images

HWC = np.random.default_rng(0).integers(256, size=(5, 10, 12, 3), dtype=np.uint8)
CHW = torch.from_numpy(HWC).permute(0, 3, 1, 2) / 255
PICTURES = [Image.fromarray(pixels) for pixels in HWC]
LABELS = torch.arange(5)


def read(inputs, **options):
    return torch.stack(list(read_images(inputs, **options)))


def encoded(picture, format="PNG", **options):
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


FORMS = {
    "float tensor": lambda: CHW,
    "float64 array, channels last": lambda: HWC / 255,
    "uint8 array, channels first": lambda: HWC.transpose(0, 3, 1, 2),
    "uint8 tensor, channels last": lambda: torch.from_numpy(HWC),
    "big-endian uint16": lambda: (HWC.astype(np.uint16) * 257).astype(">u2"),
    "negative strides": lambda: HWC[..., ::-1].copy()[..., ::-1],
    "RGBA array": lambda: np.concatenate([HWC, HWC[..., :1]], 3),
    "PIL": lambda: PICTURES,
    "RGBA PIL": lambda: [picture.convert("RGBA") for picture in PICTURES],
    "bytes": lambda: map(encoded, PICTURES),
    "rows": lambda: [{"label": 1, "photo": picture} for picture in PICTURES],
    "torch data set": lambda: TensorDataset(CHW, LABELS),
    "loader": lambda: DataLoader(TensorDataset(CHW, LABELS), batch_size=3),
    "loader of rows": lambda: DataLoader([{"image": image, "label": 0} for image in CHW], batch_size=2),
    "loader of lists": lambda: DataLoader(PICTURES, batch_size=2, collate_fn=list),
    "loader of tensor lists": lambda: DataLoader(list(CHW), batch_size=2, collate_fn=list),
    "batches": lambda: iter(CHW.split(2)),
    "labelled batches": lambda: zip(CHW.split(2), LABELS.split(2), strict=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(form):
    torch.testing.assert_close(read(FORMS[form]()), CHW, rtol=0, atol=1e-7)


def test_datasets_and_their_columns():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"img": PICTURES, "label": LABELS})
    for form in rows, rows["img"], rows.with_format("torch"), rows.cast_column("img", datasets.Image(decode=False)):
        assert torch.equal(read(form), CHW)


def test_paths_and_folders(tmp_path):
    paths = [tmp_path / "cats" / f"{index}.PNG" for index in range(5)]
    paths[0].parent.mkdir()
    for picture, path in zip(PICTURES, paths, strict=True):
        picture.save(path)
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / "._0.png").write_text("nor is this")
    for form in paths, np.array(list(map(str, paths))), tmp_path, str(tmp_path):
        assert torch.equal(read(form), CHW)


def test_files_as_they_are_really_saved():
    grey, palette = PICTURES[0].convert("L"), PICTURES[0].quantize(16)
    exif = Image.Exif()
    exif[0x0112] = 6
    cases = [
        (encoded(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)), grey),
        (encoded(grey.convert("LA")), grey),
        (encoded(palette, transparency=bytes(range(16))), palette.convert("RGB")),
        (encoded(PICTURES[0].convert("CMYK"), "TIFF"), PICTURES[0]),
        (encoded(PICTURES[0].rotate(90, expand=True), exif=exif), PICTURES[0]),
    ]
    for file, expected in cases:
        torch.testing.assert_close(read([file]), read([expected]))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (CHW[0] * 255, "0 to 255"),
        ((CHW[0] - 0.5) / 0.25, "normalised"),
        (CHW[0].where(CHW[0] < 0.9, torch.nan), "NaN"),
        (torch.zeros(3, 8, 3), "ambiguous"),
        (torch.zeros(2, 8, 8), "channels"),
        (torch.zeros(3, 0, 8), "pixels"),
        (HWC[0].astype(int), "int64"),
        (None, "not an image"),
        (PICTURES[:2], "several images"),
        ("no-such-file.png", "No such file"),
        (encoded(PICTURES[0])[:150], "cannot be read"),
        (encoded(PICTURES[0], "EPS"), "cannot be read"),
        (encoded(Image.new("1", (9000, 9000))), "64,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_its_position_and_cause(bad, cause):
    with pytest.raises(InputError, match=f"position 1 .*{cause}"):
        read([CHW[0], bad])


def test_three_planes_are_three_images_only_for_a_grey_guard():
    assert read(CHW[0], grey=True).shape == (3, 1, 10, 12)
    with pytest.raises(InputError, match="ambiguous"):
        read(CHW[0])


def test_flattened_images_are_refused():
    with pytest.raises(InputError, match="flattened"):
        read(torch.rand(100, 784), grey=True)


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP", "BMP"]), st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_file_is_read_or_refused(format, position, value):
    file = bytearray(encoded(PICTURES[0], format))
    file[position % len(file)] = value
    try:
        pixels = read([bytes(file)])
    except InputError:
        return
    assert 0 <= pixels.min() <= pixels.max() <= 1


def test_a_folder_yields_every_picture_however_it_is_named_or_linked(tmp_path):
    picture = Image.new("RGB", (16, 16), "red")
    for folder in ("photos", "elsewhere"):
        (tmp_path / folder).mkdir()
    picture.save(tmp_path / "elsewhere/a.jfif", "JPEG")
    picture.save(tmp_path / "photos/no suffix", "PNG")
    pillow_heif.from_pillow(picture).save(tmp_path / "photos/b.HEIC")
    (tmp_path / "photos/link").symlink_to(tmp_path / "elsewhere")
    assert [round(image[0].mean().item(), 1) for image in read_images(tmp_path / "photos")] == [1.0] * 3
    (tmp_path / "photos/c.jxl").write_bytes(b"another format")
    with pytest.raises(InputError, match=r"c\.jxl"):
        list(read_images(tmp_path / "photos"))


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tiff"])
def test_an_animation_does_not_pass_on_its_first_frame(suffix, tmp_path):
    first, second = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    first.save(file := tmp_path / f"a.{suffix}", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="2 frames that differ"):
        list(read_images(file))
