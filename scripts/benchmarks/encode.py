"""The time and peak memory of `disent encode` on many new images. A million take 4 GB in the temporary folder."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

BLOCK = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="of a model for 64 × 64 images")
    parser.add_argument("--thousands", type=int, default=1000, help="of images")
    args = parser.parse_args()
    block = np.random.default_rng(0).integers(256, size=(BLOCK, 64, 64), dtype=np.uint8)
    with tempfile.TemporaryDirectory() as scratch:
        images, codes = Path(scratch, "images.npy"), Path(scratch, "codes.csv")
        with images.open("wb") as file:
            header = {"descr": "|u1", "fortran_order": False, "shape": (BLOCK * args.thousands, 64, 64)}
            npy.write_array_header_1_0(file, header)
            file.writelines([block.tobytes()] * args.thousands)
        subprocess.run([sys.executable, "-m", "disent", "encode", args.run, images, "--out", codes], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {memory / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
