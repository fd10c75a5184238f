"""Conversion's peak memory and a batch's cost, on files in the published layouts that this script writes.

    python scripts/benchmarks/data.py [--quick] [--json]

The dSprites files are full-size (3 GB unpacked) unless --quick. The 3D Shapes file has the official chunks and a
sixteenth of the rows. They need about 1.5 GB in the temporary folder. batch_ms is the median of 1,000 batches
after conversion; cold_ms, on Linux, is the mean of the first 20 once the cache has been dropped from memory.
"""

import argparse
import json
import math
import os
import resource
import sys
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
from numpy.lib import format as npy

BATCH = 64


def write_dsprites(folder: Path, quick: bool) -> None:
    import torch

    from disent.data import Sprites

    sprites, tall = Sprites(counts={"x": 8, "y": 8} if quick else None), 23_040
    rows = sprites.space.count
    classes = sprites.space.classes(np.arange(rows))
    labels = np.pad(classes, ((0, 0), (1, 0)))  # the constant colour comes first
    np.savez_compressed(folder / "dsprites.npz", latents_classes=labels, latents_values=labels.astype(float))
    with (
        h5py.File(folder / "dsprites.hdf5", "w") as hdf5,
        zipfile.ZipFile(folder / "dsprites.npz", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("imgs.npy", "w", force_zip64=True) as member,
    ):
        hdf5["latents/classes"], hdf5["latents/values"] = labels, labels.astype(float)
        options = {"chunks": (tall, 2, 4), "compression": "gzip", "compression_opts": 1}
        images = hdf5.create_dataset("imgs", (rows, 64, 64), np.uint8, **options)
        npy.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": images.shape})
        for start in range(0, rows, tall):
            batches = torch.from_numpy(classes[start : start + tall]).split(256)
            block = torch.cat([sprites.render(batch)[:, 0].byte() for batch in batches]).numpy()
            images[start : start + tall] = block
            member.write(block.data)


def write_shapes3d(folder: Path) -> None:
    sizes, tall = (5, 5, 5, 4, 4, 15), 15_000
    labels = np.indices(sizes).reshape(len(sizes), -1).T / 10
    block = np.random.default_rng(0).integers(256, size=(tall, 1, 1, 3), dtype=np.uint8).repeat(64, 1).repeat(64, 2)
    with h5py.File(folder / "3dshapes.h5", "w") as hdf5:
        hdf5["labels"] = labels
        options = {"chunks": (tall, 4, 4, 1), "compression": "gzip", "compression_opts": 1}
        images = hdf5.create_dataset("images", (len(labels), 64, 64, 3), np.uint8, **options)
        for start in range(0, len(labels), tall):
            images[start : start + tall] = block


def measure(path: Path) -> dict[str, float]:
    import torch

    from disent.data import DSpritesFile, Shapes3D

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)

    torch.set_num_threads(1)
    build, cache = Shapes3D if path.suffix == ".h5" else DSpritesFile, path.with_suffix(f"{path.suffix}.cache")
    before, start = peak(), time.perf_counter()
    build(path, cache_dir=cache)
    converted, after = time.perf_counter(), peak()
    dataset = build(path, cache_dir=cache)
    reopened = time.perf_counter()

    def batch_ms() -> float:
        began = time.perf_counter()
        dataset.images(dataset.sample(BATCH, rng), rng, torch.device("cpu"))
        return 1000 * (time.perf_counter() - began)

    rng, (entry,) = np.random.default_rng(0), cache.rglob("*.bin")
    warm, cold = float(np.median([batch_ms() for _ in range(1000)])), math.nan
    if hasattr(os, "posix_fadvise"):
        dataset = build(path, cache_dir=cache)  # pages that are mapped cannot be dropped
        with entry.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        cold = float(np.mean([batch_ms() for _ in range(20)]))
    return {
        "images": dataset.space.count,
        "convert_s": converted - start,
        "peak_mb": after,
        "imports_mb": before,
        "cache_mb": entry.stat().st_size / 1e6,
        "reopen_s": reopened - converted,
        "batch_ms": warm,
        "cold_ms": cold,
    }


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a new process, so that each peak of memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a sixteenth of dSprites")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        apart(write_dsprites, folder, args.quick)
        apart(write_shapes3d, folder)
        results = {file: apart(measure, folder / file) for file in ("dsprites.npz", "dsprites.hdf5", "3dshapes.h5")}
    if args.json:
        print(json.dumps(results, indent=2))
        return
    print(f"{'':14}", *(f"{key:>11}" for key in results["dsprites.npz"]))
    for file, row in results.items():
        print(f"{file:14}", *(f"{round(value, 2):>11,}" for value in row.values()))


if __name__ == "__main__":
    main()
