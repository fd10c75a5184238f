"""Draw a checkpoint's traversals as PNG and GIF, with its reconstructions, prior samples and heat map.

disent traverse runs/x --latents active
disent traverse runs/x --image photo.png --to 3 --latents 0,4
"""

import argparse
import re
from pathlib import Path

from disent.cli.options import add_run
from disent.runs.folder import Run
from disent.utils.importing import import_lightning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, in the run's traversals folder")
    parser.add_argument(
        "--image", type=_image, default=0, metavar="N|FILE", help="start from the dataset's Nth example, or from a file"
    )
    parser.add_argument(
        "--to", type=_image, metavar="N|FILE", help="also interpolate towards this image, and swap latents with it"
    )
    parser.add_argument(
        "--latents",
        metavar="0,3|active|all",
        help="the latents to show, by number or name (default: the active ones, and a line that names the rest)",
    )


def run(args: argparse.Namespace) -> None:
    import_lightning()
    from disent.evaluation.api import traverse

    pictures = traverse(
        args.run, None, args.image, args.to, args.latents, device=args.accelerator, config_dir=args.config_dir
    )
    print(*pictures.save(args.out or _folder(args)), sep="\n")


def _image(text: str) -> int | Path:
    try:
        return int(text)
    except ValueError:
        return Path(text)


def _folder(args: argparse.Namespace) -> Path:
    """Comparisons rely on a run's own pictures, so any other view gets a folder named for it: image-3_to-cat-png."""
    owner = Run.holding(args.run)
    default = owner.pictures if owner and owner.config_file.exists() else Path(f"traversals-{args.run.stem}")
    asked = {"image": args.image or None, "to": args.to, "latents": args.latents}
    parts = [f"{flag}-{getattr(value, 'name', value)}"[:60] for flag, value in asked.items() if value is not None]
    return default / re.sub(r"\W", "-", "_".join(parts))
