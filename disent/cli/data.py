"""Fetch a public dataset, or check a drawn one against the official file.

disent data fetch NAME    download and convert ahead of training, as on a login node
                          NAME: dsprites, dsprites_hdf5, shapes3d, cars3d, mpi3d_toy, mpi3d_realistic or mpi3d_real
disent data check FILE    compare each image of a dSprites or 3D Shapes file with the one that
                          data=dsprites or data=scenes draws
"""

import argparse
from typing import Any

from disent.errors import DisentError, unknown
from disent.utils.files import to_json
from disent.utils.terminal import command, pasteable

_NAMES = {  # class in disent.data, variant, overrides that train on it
    "dsprites": ("DSpritesFile", "npz", "data=dsprites_file"),
    "dsprites_hdf5": ("DSpritesFile", "hdf5", "data=dsprites_file data.variant=hdf5"),
    "shapes3d": ("Shapes3D", "hdf5", "data=shapes3d"),
    "cars3d": ("Cars3D", "archive", "data=cars3d"),
    **{f"mpi3d_{name}": ("MPI3D", name, f"data=mpi3d data.variant={name}") for name in ("toy", "realistic", "real")},
}
_COLUMNS = {  # of a check: heading, width, format
    "images": ("images", 10, "{:,}"),
    "identical_images": ("identical", 11, "{:,}"),
    "lit_pixels": ("lit pixels", 14, "{:,}"),
    "differing_pixels": ("differing", 12, "{:,}"),
    "differing_share": ("share", 9, "{:.3%}"),
    "most_in_one_image": ("most in one", 13, "{:,}"),
    "psnr": ("PSNR", 10, "{:.1f} dB"),
    "lowest_psnr": ("lowest", 10, "{:.1f} dB"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["fetch", "check"])
    parser.add_argument("target", metavar="NAME|FILE")
    parser.add_argument("--cache-dir", metavar="DIR", help="by default $DISENT_CACHE, or else ~/.cache/disent")
    parser.add_argument("--url", help="fetch the same file from this mirror")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    result, lines = _fetch(args) if args.action == "fetch" else _check(args)
    print(to_json(result) if args.json else "\n".join(lines))


def _fetch(args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    if args.target not in _NAMES:
        raise unknown("public dataset", args.target, _NAMES)
    from disent import data

    name, variant, overrides = _NAMES[args.target]
    dataset = getattr(data, name)(variant=variant, url=args.url, cache_dir=args.cache_dir)
    factors = dict(zip(dataset.space.names, dataset.space.sizes, strict=True))
    overrides += f" data.cache_dir={pasteable(args.cache_dir)}" if args.cache_dir else ""
    return {"path": dataset.path, "images": dataset.space.count, "shape": dataset.shape, "factors": factors}, [
        f"{dataset.path}: {dataset.space.count:,} images of {' × '.join(map(str, dataset.shape))}",
        f"Train on it with: {command()} train {overrides}",
    ]


def _check(args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    if args.url:
        raise DisentError("--url goes with fetch; check reads a local file")
    from disent.data.fidelity import compare_with_drawn

    result = compare_with_drawn(args.target, args.cache_dir)
    scores, has = result["scores"], "has" if result["official"] else "does not have"
    lines = [f"{result['path']} {has} the checksum of an official file. Beside what data={result['data']} draws:", ""]
    lines.append(" " * 8 + "".join(_COLUMNS[key][0].rjust(_COLUMNS[key][1]) for key in scores))
    for name, row in {**result["by_shape"], "all": scores}.items():
        lines.append(f"{name:8}" + "".join(_COLUMNS[key][2].format(row[key]).rjust(_COLUMNS[key][1]) for key in row))
    if scores["identical_images"] < scores["images"]:
        lines += ["", f"The furthest image: {', '.join(f'{name} {c}' for name, c in result['furthest'].items())}."]
    if "psnr" in scores:
        lines.append("A higher PSNR is closer: at 40 dB, pixels differ by 1% of white, as a root mean square.")
    return result, lines
