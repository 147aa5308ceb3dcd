"""Binary arrays, .npy, images, WAV and sizes, and the limits on all outputs."""

import io
import os
import struct
import tracemalloc
import wave

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from looppunch.driver.model.accuracy import DTYPES, Accuracy
from looppunch.driver.quality import reading
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.preview import previews

PIXELS = np.arange(8 * 12 * 3).reshape(8, 12, 3).astype(np.uint8)


def saved(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def wav(samples, rate=8000):
    buffer = io.BytesIO()
    wavfile.write(buffer, rate, samples)
    return buffer.getvalue()


@pytest.mark.parametrize("dtype", DTYPES)
def test_binary_arrays_are_read_in_either_byte_order(read, dtype):
    for order, mark in (("little", "<"), ("big", ">")):
        content = b"hdr" + np.array([1, 2, 100], np.dtype(dtype).newbyteorder(mark)).tobytes()
        assert read(content, dtype=dtype, offset=3, byte_order=order) == [1, 2, 100]


def test_npy_is_read_in_row_order_with_complex_numbers_as_pairs(read):
    assert read(np.asfortranarray([[1, 2], [3, 4]]), read="npy") == [[1, 2], [3, 4]]
    assert read(np.array([1 + 2j]), read="npy") == [[1, 2]]
    assert read(np.array(2.5), read="npy") == [2.5]


def test_an_array_of_booleans_can_be_compared(error):
    assert error(np.array([True, False]), np.array([True, True]), read="npy", metric="mismatch") == 0.5


@pytest.mark.parametrize("form", ["PNG", "PPM", "BMP", "TIFF", "TGA"])
def test_images_are_read_as_their_pixels(read, form):
    assert read(saved(Image.fromarray(PIXELS), form), read="image") == PIXELS.tolist()


def test_plain_deep_and_palette_images_are_read_as_their_values(read, error):
    assert read("P2\n# by hand\n2 1\n255\n7 200\n", read="image") == [[[7], [200]]]
    deep = b"P5 1 1 65535\n"
    assert error(deep + b"\0\0", deep + b"\x80\0", metric="psnr") == pytest.approx(0x8000 / 65535)
    palette = Image.new("P", (1, 1), 1)
    palette.putpalette([0, 0, 0, 9, 8, 7])
    assert read(palette, read="image") == [[[9, 8, 7]]]


def test_every_frame_of_an_animation_counts(error):
    def frames(*greys):
        first, *rest = (Image.new("L", (2, 2), grey) for grey in greys)
        return saved(first, "TIFF", save_all=True, append_images=rest)

    assert error(frames(10, 20), frames(10, 30), read="image") == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("dtype", "stored"),
    [("uint8", [64, 192]), ("int16", [-(2**14), 2**14]), ("int32", [-(2**30), 2**30]), ("f4", [-0.5, 0.5])],
)
def test_wav_files_that_scipy_writes_are_read_at_full_scale_one(read, dtype, stored):
    assert read(wav(np.array([stored] * 3, dtype)), read="wav") == [[-0.5, 0.5]] * 3


def test_24_bit_and_streamed_wav_files_are_read(read):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes(b"\0\0\xc0\0\0\x20")
    content = buffer.getvalue()
    assert read(content, read="wav") == [[-0.5], [0.25]]
    assert read(content[:40] + struct.pack("<I", 0xFFFFFFFF) + content[44:], read="wav") == [[-0.5], [0.25]]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (saved(Image.fromarray(PIXELS), "PPM"), {"read": "image"}),
        (saved(Image.fromarray(PIXELS), "PNG"), {"read": "image"}),
        (saved(Image.fromarray(PIXELS), "JPEG"), {"read": "image"}),
        (wav(np.arange(40, dtype=np.int16)), {"read": "wav"}),
        (np.arange(20.0), {"read": "npy"}),
        (np.arange(20.0).tobytes(), {"dtype": "float64"}),
        ('{"a": [1.5, 2.5], "b": {"c": 3.5}}', {"read": "json"}),
    ],
    ids=["ppm", "png", "jpeg", "wav", "npy", "binary", "json"],
)
def test_a_file_cut_short_anywhere_is_a_bad_output_or_holds_every_value(judge, output, content, keys):
    reference, variant, judging = output(content), output(content), judge(**keys)
    refused = 0
    for size in reversed(range(reference.files[0].stat().st_size)):
        os.truncate(variant.files[0], size)
        try:
            assert judging.error(reference, variant) == 0
        except BadOutput:
            refused += 1
    assert refused >= 0.75 * reference.files[0].stat().st_size


def test_the_same_values_in_another_shape_or_at_another_rate_are_a_bad_output(error):
    with pytest.raises(BadOutput, match="8×12 image, not 12×8 image"):
        error(Image.fromarray(PIXELS), Image.fromarray(PIXELS.reshape(12, 8, 3)), read="image")
    with pytest.raises(BadOutput, match="4000 Hz"):
        error(wav(np.ones(4, np.int16)), wav(np.ones(4, np.int16), 4000), read="wav")


def test_an_array_of_objects_is_refused_not_unpickled(read):
    with pytest.raises(BadOutput, match="Object arrays cannot be loaded"):
        read(np.array([{}, 1], dtype=object), read="npy")


def test_size_is_the_count_of_bytes(error):
    assert error(b"x" * 200, b"y" * 210, read="size") == pytest.approx(0.05)
    with pytest.raises(BadOutput, match="is empty"):
        error(b"x" * 200, b"", read="size", better="lower")


def test_an_output_past_the_size_limit_is_refused_unread(judge, output):
    huge = output("1")
    os.truncate(huge.files[0], reading.MAX_BYTES + 1)
    with pytest.raises(BadOutput, match="over the limit of 512 MB"):
        judge().error(output("1"), huge)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_header_that_declares_a_vast_image_is_refused_by_the_limit(read, side, recwarn):
    with pytest.raises(BadOutput, match="limit"):
        read(f"P6 {side} {side} 255\n123", read="image")
    assert not recwarn


@pytest.mark.parametrize(("content", "kind"), [("1 2 3 4", "numbers"), ("1;2\n3;4", "csv"), ("[1,2,3,4]", "json")])
def test_too_many_numbers_are_refused(read, monkeypatch, content, kind):
    monkeypatch.setattr(reading, "MAX_NUMBERS", 3)
    with pytest.raises(BadOutput, match="over 3 numbers, the limit"):
        read(content, read=kind)


def test_a_100_mb_image_is_measured_without_becoming_doubles(judge, output):
    header, side = b"P5 10000 10000 255\n", 10_000
    pair = [output(header + b"\x64" * (side * (side - 1)) + last * side) for last in (b"\x64", b"\x96")]
    tracemalloc.start()
    try:
        assert judge(read="image").error(*pair) == pytest.approx(0.5 / side)
        assert tracemalloc.get_traced_memory()[1] < 8 * side * side
    finally:
        tracemalloc.stop()
        for run in pair:
            run.files[0].unlink()


@pytest.mark.slow
def test_100_mb_of_text_is_read_to_its_last_number(judge, output):
    rows = f"{'1.5':>49}\n".encode() * 2_000_000
    pair = [output(rows + last) for last in (b"2", b"3")]
    assert judge(metric="max", bound=5).error(*pair) == 1
    for run in pair:
        run.files[0].unlink()


def test_previews_show_both_images_and_where_they_differ(output):
    changed = PIXELS.copy()
    changed[2, 3, 1] += 10
    runs = [output({"log": "text", "picture": Image.fromarray(pixels)}) for pixels in (PIXELS, changed)]
    shown = {name: np.asarray(Image.open(io.BytesIO(png))) for name, png in previews(Accuracy(), *runs).items() if png}
    assert np.array_equal(shown["original"], PIXELS)
    assert np.array_equal(shown["variant"], changed)
    assert shown["difference"][2, 3].sum() == shown["difference"].sum() == 3 * 40
    assert previews(Accuracy(), output("1"), output("2")) == {}
