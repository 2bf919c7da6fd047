"""Images and colour profiles made on the spot."""

import io
import itertools
import struct
import zlib

from PIL import Image, ImageCms

RED, BLUE = (220, 20, 20), (20, 20, 220)


def encode(image, format="JPEG", **options):
    output = io.BytesIO()
    image.save(output, format, **options)
    return output.getvalue()


def plain(colour=RED, size=(64, 48), format="JPEG"):
    return encode(Image.new("RGB", size, colour), format)


def is_close(colour, expected, tolerance=8):
    return all(abs(a - b) <= tolerance for a, b in zip(colour, expected, strict=True))


def chunk(kind, body=b"", *, damaged=False):
    """One chunk of a PNG. A damaged one has a wrong checksum."""
    checksum = zlib.crc32(kind + body) ^ damaged
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)


def png_claiming(width, height):
    """A tiny PNG whose header announces another size."""
    data = plain(format="PNG")
    return data[:8] + chunk(b"IHDR", struct.pack(">II", width, height) + data[24:29]) + data[33:]


def _fixed(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def _srgb_profile():
    return bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())


def display_p3_profile():
    """sRGB's curve with the primaries of Display P3, adapted to D50."""
    profile = _srgb_profile()
    for tag, primary in {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }.items():
        [offset] = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        profile[offset + 8 : offset + 20] = _fixed(*primary)
    return bytes(profile)


def cmyk_profile():
    """A press whose pure cyan is Lab(55, -25, -40), which is about sRGB(0, 146, 201)."""
    inks = {(0, 0, 0, 0): (255, 128, 128), (1, 0, 0, 0): (140, 103, 88)}
    corners = itertools.product((0, 1), repeat=4)
    grid = b"".join(bytes(inks.get(corner, (0, 128, 128))) for corner in corners)
    ramp, identity = bytes(range(256)), _fixed(1, 0, 0, 0, 1, 0, 0, 0, 1)
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + grid + ramp * 3
    header = _srgb_profile()[:128]
    header[0:4] = struct.pack(">I", 144 + len(table))
    header[8:24] = b"\x02\x10\0\0prtrCMYKLab "
    return bytes(header) + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def grey_profile(gamma):
    curve = b"curv" + struct.pack(">IIH2x", 0, 1, round(gamma * 256))
    white = b"XYZ " + bytes(4) + _fixed(0.9642, 1, 0.8249)
    tags = struct.pack(">I4sII4sII", 2, b"kTRC", 156, 14, b"wtpt", 172, 20)
    header = _srgb_profile()[:128]
    header[0:4] = struct.pack(">I", 192)
    header[8:24] = b"\x02\x10\0\0mntrGRAYXYZ "
    return bytes(header) + tags + curve + white
