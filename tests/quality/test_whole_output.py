"""Every byte and every bit of an output is measured, or must not change."""

import io
import struct
import zlib

import numpy as np
import png
import pytest
import soundfile
import tifffile
from PIL import Image

from looppunch.driver.quality.output import BadOutput

PIXELS = (np.arange(16 * 24 * 3).reshape(16, 24, 3) % 199 + 1).astype(np.uint8)
DEEP = PIXELS.astype(np.uint16) * 257


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def image(form, **options):
    return lambda pixels: written(lambda file: Image.fromarray(pixels).save(file, form, **options))


def plain_ppm(pixels):
    return b"P3 24 16 # size\n255\n" + " ".join(map(str, pixels.flat)).encode() + b"\n"


def npy(pixels):
    return written(lambda file: np.save(file, pixels))


def wav(pixels):
    return written(lambda file: soundfile.write(file, pixels.reshape(-1, 2) / 256, 8000, format="WAV"))


STREAMS = {
    "ppm": (image("PPM"), "image"),
    "plain ppm": (plain_ppm, "image"),
    "png": (image("PNG"), "image"),
    "jpeg": (image("JPEG", comment=b"\xff\xd9"), "image"),
    "tiff": (image("TIFF"), "image"),
    "lzw tiff": (image("TIFF", compression="tiff_lzw"), "image"),
    "webp": (image("WEBP"), "image"),
    "gif": (image("GIF"), "image"),
    "bmp": (image("BMP"), "image"),
    "npy": (npy, "npy"),
    "wav": (wav, "wav"),
}


@pytest.mark.parametrize("name", STREAMS)
def test_every_frame_of_a_stream_counts(read, error, name):
    encode, kind = STREAMS[name]
    first, second = encode(PIXELS), encode(PIXELS // 2)
    assert read(first + second + b"\n", read=kind) == read(first, read=kind) + read(second, read=kind)
    with pytest.raises(BadOutput, match=r"holds .*, not .* of 2 frames"):
        error(first + second, first, read=kind)


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("rest", [b"mean 0.5\n", bytes(64)], ids=["text", "zeros"])
def test_bytes_after_the_last_frame_must_not_change(judge, output, name, rest):
    encode, kind = STREAMS[name]
    runs = [output(encode(PIXELS) + rest + last) for last in (b"1", b"2")]
    assert "bytes after the last" in judge(read=kind).unmeasured_change(runs[:1], runs[1])


def test_frames_that_are_not_alike_are_all_read(read):
    assert read(image("PPM")(PIXELS) + image("PPM")(PIXELS[:8]), read="image") == [*PIXELS.flat, *PIXELS[:8].flat]


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (-PIXELS[..., :1].astype(np.int8), {}),
        (PIXELS / np.float32(7), {"photometric": "rgb", "compression": "lzw", "predictor": True}),
        (DEEP, {"photometric": "rgb", "compression": "lzw", "tile": (16, 16)}),
        (PIXELS[..., :2], {"photometric": "minisblack", "planarconfig": 1, "extrasamples": [0]}),
    ],
    ids=["signed", "float", "deep tiles", "extra band"],
)
def test_a_tiff_is_read_as_it_was_written(read, samples, options):
    assert read(written(lambda f: tifffile.imwrite(f, samples.squeeze(), **options)), read="image") == samples.tolist()


@pytest.mark.parametrize("back", [13, 17], ids=["CRC", "Adler"])
def test_a_png_with_a_wrong_checksum_is_refused(read, back):
    content = bytearray(image("PNG")(PIXELS))
    content[-back] ^= 1
    if back == 17:
        content[-16:-12] = zlib.crc32(content[content.index(b"IDAT") : -16]).to_bytes(4)
    with pytest.raises(BadOutput, match=r"(?i)check"):
        read(bytes(content), read="image")


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24"])
def test_a_flac_file_with_a_wrong_checksum_is_refused(read, subtype):
    flac = written(lambda file: soundfile.write(file, PIXELS.reshape(-1, 2) / 256 - 0.5, 8000, subtype, format="FLAC"))
    assert read(flac, read="audio")
    with pytest.raises(BadOutput, match="MD5"):
        read(flac[:26] + bytes(range(16)) + flac[42:], read="audio")


def test_bands_and_levels_that_pillow_passes_over_must_not_change(judge, output):
    bitmaps = [image("BMP")(np.dstack([PIXELS, PIXELS[..., 0] // n])) for n in (1, 2)]
    textures = [image("DDS")(PIXELS) + (PIXELS // n).tobytes() * 3 for n in (1, 2)]
    for original, variant in (bitmaps, textures):
        assert "unread bytes" in judge(read="image").unmeasured_change([output(original)], output(variant))


def test_a_header_that_changes_what_the_samples_mean_must_not_change(judge, output):
    sound = wav(PIXELS)
    for place in (4, 28):  # the file's size, and its bytes a second
        wrong = sound[:place] + struct.pack("<I", 999_999) + sound[place + 4 :]
        assert "999999" in judge(read="wav").unmeasured_change([output(sound)], output(wrong))
    grey, negative = (
        output(written(lambda f, n=n: tifffile.imwrite(f, PIXELS[..., 0], photometric=n))) for n in (1, 0)
    )
    assert "MINISWHITE" in judge(read="image").unmeasured_change([grey], negative)


def test_a_decoder_says_nothing_on_our_stderr(read, capfd):
    mp3 = written(lambda file: soundfile.write(file, np.sin(np.arange(8000) / 5), 8000, format="MP3"))
    assert read(mp3[:-60], read="audio")
    assert not capfd.readouterr().err


def test_a_picture_is_compared_by_what_can_be_seen(error):
    grey, clear = PIXELS[..., 0], np.arange(24) % 2 * 255
    for same in (np.dstack([grey] * 3), grey.astype(np.uint16) * 257, np.dstack([grey, 0 * grey + 255])):
        assert error(image("PNG")(grey), image("PNG")(same), metric="psnr") == 0
    hidden = np.where(clear[:, None], PIXELS, 0).astype(np.uint8)
    assert error(with_alpha(PIXELS, clear), with_alpha(hidden, clear), metric="psnr") == 0
    keyed = (image("PNG", transparency=(0, 0, 0))(each) for each in (0 * PIXELS + 1, 0 * PIXELS))
    assert error(*keyed, metric="psnr") > 0.9


@pytest.mark.parametrize("form", ["GIF", "PNG", "TIFF"])
def test_the_last_frame_of_an_animation_counts(error, form):
    def animation(*reds):
        first, *rest = (Image.new("RGB", (4, 4), (red, 9, 9)) for red in reds)
        return written(lambda file: first.save(file, form, save_all=True, append_images=rest))

    assert error(animation(10, 20), animation(10, 30), read="image") == pytest.approx(0.5 / 6)


def test_a_wav_file_may_end_in_other_chunks(read):
    sound, title = wav(PIXELS), b"LIST" + struct.pack("<I", 16) + b"INFOINAM" + struct.pack("<I", 4) + b"abc\0"
    titled = b"RIFF" + struct.pack("<I", len(sound + title) - 8) + sound[8:] + title
    assert read(titled, read="wav") == read(sound, read="wav")


@pytest.mark.parametrize(
    "write",
    [
        lambda file, pixels: file.write(b"P6 24 16 65535\n" + pixels.astype(">u2").tobytes()),
        lambda file, pixels: png.from_array(pixels.reshape(16, -1).tolist(), "RGB;16").write(file),
        lambda file, pixels: tifffile.imwrite(file, pixels, photometric="rgb", compression="zlib"),
        lambda file, pixels: tifffile.imwrite(file, pixels.transpose(2, 0, 1), photometric="rgb", planarconfig=2),
    ],
    ids=["ppm", "png", "tiff", "planar tiff"],
)
def test_16_bit_colour_keeps_its_low_byte(read, error, write):
    original, variant = (written(lambda file, pixels=pixels: write(file, pixels)) for pixels in (DEEP, DEEP + 3))
    assert read(original, read="image") == DEEP.tolist()
    assert error(original, variant, metric="psnr") == pytest.approx(3 / 65535)


def test_a_depth_that_would_be_narrowed_is_refused(read):
    with pytest.raises(BadOutput, match="over 8 bits a sample"):
        read(image("SGI", bpc=2)(PIXELS), read="image")


def test_netpbm_samples_are_read_as_stored(read, error):
    assert read(b"P5 2 1 100\n\x07\x64", read="image") == [[[7], [100]]]
    assert error(b"P5 1 1 1023\n\0\0", b"P5 1 1 1023\n\0\1", metric="psnr") == pytest.approx(1 / 1023)


def test_bitmaps_and_float_maps_are_read(read):
    assert read(b"P1 3 1\n010", read="image") == read(b"P4 3 1\n\x40", read="image") == [[[255], [0], [255]]]
    assert read(b"Pf\n1 2\n-1.0\n" + struct.pack("<2f", 0.5, 2), read="image") == [[[2]], [[0.5]]]


def with_alpha(pixels, alpha=255):
    return Image.fromarray(np.dstack([pixels, np.full(pixels.shape[:2], alpha, np.uint8)]))


@pytest.mark.parametrize("metric", ["distortion", "nrmse", "mismatch", "psnr", "ssim"])
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., 0]], ids=["colour", "grey"])
def test_an_opaque_alpha_channel_does_not_dilute_the_error(error, metric, pixels):
    without = error(Image.fromarray(pixels), Image.fromarray(pixels // 2), read="image", metric=metric)
    assert error(with_alpha(pixels), with_alpha(pixels // 2), read="image", metric=metric) == without > 0


@pytest.mark.parametrize("grey", [0, 255])
def test_a_change_in_opacity_is_an_error(error, grey):
    pixels = np.full_like(PIXELS, grey)
    assert error(with_alpha(pixels), with_alpha(pixels, 204), metric="psnr") == pytest.approx(0.2)
    assert error(with_alpha(pixels, 204), with_alpha(pixels), read="image", metric="max", bound=99) == 51


@pytest.mark.parametrize("name", ["Pf", "PF", "P1", "P5", "P6", "GIF89a"])
def test_text_that_starts_like_an_image_is_text(read, name):
    text = f"{name} 3 4 0.5 µs\nP2 7\n"
    assert read(text) == [3, 4, 0.5, 7]
    with pytest.raises(BadOutput):
        read(text, read="image")


def test_a_tiff_with_the_old_jpeg_compression_is_refused_as_such(read):
    entry = b"\x03\x01\x03\0\x01\0\0\0"  # the tag Compression, with one value
    content = written(lambda file: tifffile.imwrite(file, PIXELS[..., 0]))
    with pytest.raises(BadOutput, match="obsolete kind of JPEG"):
        read(content.replace(entry + b"\x01", entry + b"\x06"), read="image")


def test_an_image_is_not_read_as_text(read, judge, output):
    with pytest.raises(BadOutput, match='set read = "image"'):
        read(b"P5 2 1 255\nAB")
    cut_short = [output(b"P5 9 9 255\n\x90\x91" + last) for last in (b"\x92", b"\x93")]
    assert judge().unmeasured_change(cut_short[:1], cut_short[1])


def test_metadata_after_the_pixels_is_not_taken_for_a_stream(read):
    assert read(image("PCX")(PIXELS[..., 0]), read="image") == PIXELS[..., :1].tolist()
    assert read(image("WEBP", lossless=True, exif=bytes(99))(PIXELS), read="image") == PIXELS.tolist()


@pytest.mark.parametrize("form", ["OGG", "FLAC", "MP3"])
def test_a_second_compressed_sound_in_a_file_is_measured(error, form):
    noise = np.random.default_rng(1).uniform(-0.5, 0.5, 44_100)
    loud, silent = (written(lambda f, x=x: soundfile.write(f, x, 44_100, format=form)) for x in (noise, 0 * noise))
    assert error(loud + loud, loud + silent, read="audio", metric="nrmse") == pytest.approx(0.5**0.5, abs=0.02)


@pytest.mark.parametrize("name", [b"tEXt", b"cICP", b"bKGD", b"prVt"])
@pytest.mark.parametrize("place", [1, -1], ids=["before", "after"])
def test_a_chunk_beside_the_pixels_of_a_png_must_not_change(judge, output, name, place):
    def with_chunk(data):
        chunks = list(png.Reader(bytes=image("PNG")(PIXELS)).chunks())
        return output(written(lambda file: png.write_chunks(file, [*chunks[:place], (name, data), *chunks[place:]])))

    assert judge(read="image").unmeasured_change([with_chunk(b"k\0safe")], with_chunk(b"k\0harm"))


def test_a_png_must_be_whole_to_its_last_byte(read):
    content = image("PNG")(PIXELS)
    for damaged in content[:-1], content[:-1] + b"\0":
        with pytest.raises(BadOutput, match="checksum"):
            read(damaged, read="image")


def test_all_of_a_long_tiff_tag_and_the_colour_model_must_not_change(judge, output):
    def tiff(tag=tuple(range(2000)), photometric="separated"):
        keys = {"extratags": [(65000, "H", 2000, tag)], "photometric": photometric, "planarconfig": "contig"}
        return output(written(lambda file: tifffile.imwrite(file, with_alpha(PIXELS), **keys)))

    for changed in tiff([n * (abs(n - 1000) > 400) for n in range(2000)]), tiff(photometric="minisblack"):
        assert judge(read="image").unmeasured_change([tiff()], changed)
