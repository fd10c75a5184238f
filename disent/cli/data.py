"""Fetch a public dataset, or check the drawn dSprites against the official file.

disent data fetch NAME    download and convert ahead of training, as on a login node
                          NAME: dsprites, dsprites_hdf5, shapes3d, mpi3d_toy, mpi3d_realistic or mpi3d_real
disent data check FILE    compare each image of a dSprites file with the one that data=dsprites draws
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
    **{f"mpi3d_{kind}": ("MPI3D", kind, f"data=mpi3d data.variant={kind}") for kind in ("toy", "realistic", "real")},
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
    from disent.data import DSpritesFile
    from disent.data.sprites.fidelity import compare

    dataset = DSpritesFile(args.target, cache_dir=args.cache_dir)
    result = compare(dataset)
    scores = result["scores"]
    lines = [f"{dataset.path} {'has' if result['official'] else 'does not have'} the checksum of an official file.", ""]
    lines.append(
        f"{'':8}{'images':>10}{'identical':>11}{'lit pixels':>14}{'differing':>12}{'share':>9}{'most in one':>13}"
    )
    for name, row in {**result["by_shape"], "all": scores}.items():
        lines.append(
            f"{name:8}{row['images']:>10,}{row['identical_images']:>11,}{row['lit_pixels']:>14,}"
            f"{row['differing_pixels']:>12,}{row['differing_share']:>9.3%}{row['most_in_one_image']:>13,}"
        )
    if scores["differing_pixels"]:
        lines += ["", f"The furthest image: {', '.join(f'{name} {c}' for name, c in result['furthest'].items())}."]
    return result, lines
