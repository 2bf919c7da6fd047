"""Turns an uploaded image into small WebP files that are upright, in sRGB and without metadata."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

# Without the AVIF and WebP plugins imported here, Pillow would load all its plugins to find them.
from PIL import (  # noqa: F401
    AvifImagePlugin,
    Image,
    ImageCms,
    ImageOps,
    UnidentifiedImageError,
    WebPImagePlugin,
)

MAX_PIXELS = 100_000_000
MAX_SIDE = 65_535
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "AVIF"]
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")

# The longest side of each size, in pixels. Keep them at 1,500 or less: a 24-megapixel JPEG, 6,000
# pixels wide, can then be decoded at a quarter of its width, which is where most of the time and
# memory are saved.
AVATAR_SIZES = {"large": 512, "small": 128}
TEASER_SIZES = {"large": 1200, "small": 640}

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")


class BadImageError(Exception):
    """The file cannot be used as a picture. The message is shown to the person who uploaded it."""


class TooLargeError(BadImageError):
    """The image has too many pixels, in all or along one side."""


@dataclass(frozen=True)
class ResizedImage:
    """One size of a picture, encoded as WebP."""

    data: bytes
    width: int
    height: int


def open_image(file: IO[bytes]) -> Image.Image:
    """Read only the header, and check the limits."""
    too_many_pixels = TooLargeError(f"The image has more than {MAX_PIXELS // 10**6} megapixels.")
    try:
        image = Image.open(file, formats=FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_many_pixels from None
    except UnidentifiedImageError:
        file.seek(4)
        if file.read(4) == b"ftyp" and file.read(4) in HEIC_BRANDS and "HEIF" not in FORMATS:
            raise BadImageError("HEIC images cannot be read here. Export it as a JPEG.") from None
        raise BadImageError("The file is not a JPEG, PNG, WebP, GIF or AVIF image.") from None
    if image.width * image.height > MAX_PIXELS:
        raise too_many_pixels
    if max(image.size) > MAX_SIDE:
        raise TooLargeError(f"The image is more than {MAX_SIDE:,} pixels wide or high.")
    return image


def make_sizes(data: bytes, sizes: Mapping[str, int]) -> dict[str, ResizedImage]:
    """Make one image for each entry of `sizes`, which maps a label to the longest side."""
    try:
        image = _decode(open_image(io.BytesIO(data)), max(sizes.values()))
    except (BadImageError, MemoryError):
        raise
    except Exception as error:  # Decoders report damage with errors of many kinds.
        raise BadImageError("The image is damaged or cut short.") from error
    return {label: _encode(image, side) for label, side in sizes.items()}


def _decode(image: Image.Image, side: int) -> Image.Image:
    """Return the image upright, in sRGB, and no larger than `side` in either direction."""
    # We shrink first, because rotating the full image and converting its colours would take most of
    # the memory.
    scale = min(1, side / max(image.size))
    image.draft(None, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    # This is 16-bit grey. convert() alone would clip it to white, so we scale it to 8 bits.
    if image.mode.startswith("I"):
        image = image.point(lambda value: value / 257).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode not in (mode, "CMYK") and (image.mode, mode) != ("L", "RGB"):
        image = image.convert(mode)
    image.thumbnail((side, side))
    # thumbnail() does not decode an image that is small already. We decode it now, so that damage
    # raises here and is not swallowed below.
    image.load()
    # Malformed EXIF makes Pillow raise, usually when it has already rotated the image and is
    # rewriting the tags. The image itself is good, so we carry on.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    image = _to_srgb(image, mode)
    image.info.clear()
    return image


def _to_srgb(image: Image.Image, mode: str) -> Image.Image:
    if profile := image.info.get("icc_profile"):
        # A profile that is damaged or does not fit the image is ignored, as it is by browsers.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
            if converted is not None:
                return converted
    return image.convert(mode)


def _encode(image: Image.Image, side: int) -> ResizedImage:
    image = image.copy()
    image.thumbnail((side, side))
    output = io.BytesIO()
    image.save(output, "WEBP", quality=82, method=0)
    return ResizedImage(output.getvalue(), *image.size)
