"""Measures the CPU time and memory that resizing a 24-megapixel JPEG takes.

Run it with `python -m benchmarks.images`. Each measurement is made in a fresh process. The site's
code is compared with the usual Pillow recipe (rotate upright, then shrink) making the same sizes.
The exit status is 1 if the site's code goes over its budget.
"""

import argparse
import io
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, ImageCms, ImageOps

from eventail.files import images

SIZE = (6000, 4000)
BUDGET_SECONDS, BUDGET_MB = 0.5, 100

Method = Callable[[bytes, Mapping[str, int]], object]


def write_photo(path: Path, progressive: bool) -> None:
    """Write a JPEG like a camera's: coarse and fine detail, stored sideways, with a profile."""
    bands = [
        Image.blend(
            Image.effect_noise((300, 200), 90).resize(SIZE, Image.Resampling.BICUBIC),
            Image.effect_noise(SIZE, 20),
            0.3,
        )
        for _ in "RGB"
    ]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = Image.merge("RGB", bands)
    photo.save(path, "JPEG", quality=92, exif=exif, icc_profile=profile, progressive=progressive)


def usual_recipe(data: bytes, sizes: Mapping[str, int]) -> None:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    for side in sizes.values():
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        image.save(io.BytesIO(), "WEBP", quality=82)


def peak_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 10**6


def measure(method: Method, path: Path, sizes: Mapping[str, int]) -> tuple[float, float]:
    """Return the CPU seconds that one call takes, and the MB by which it raises peak memory."""
    memory, started = peak_mb(), time.process_time()
    method(path.read_bytes(), sizes)
    return time.process_time() - started, peak_mb() - memory


def in_fresh_process(function: Callable[..., Any], *args: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, args)


def medians(runs: int, *args: object) -> list[float]:
    samples = [in_fresh_process(measure, *args) for _ in range(runs)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--progressive", action="store_true", help="use a progressive JPEG")
    options = parser.parse_args()
    over_budget = False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "photo.jpg")
        in_fresh_process(write_photo, path, options.progressive)
        print(f"{path.stat().st_size / 10**6:.1f} MB JPEG, median of {options.runs} runs")
        for name, sizes in [("avatar", images.AVATAR_SIZES), ("teaser", images.TEASER_SIZES)]:
            seconds, mb = medians(options.runs, images.make_sizes, path, sizes)
            usual_seconds, usual_mb = medians(options.runs, usual_recipe, path, sizes)
            print(
                f"{name}: {seconds:.2f} s of CPU ({seconds / usual_seconds:.2f} of the usual "
                f"recipe's), {mb:.0f} MB more memory ({mb / usual_mb:.2f})"
            )
            over_budget |= seconds >= BUDGET_SECONDS or mb >= BUDGET_MB
    return int(over_budget)


if __name__ == "__main__":
    sys.exit(main())
