"""Draw a checkpoint's traversals as PNG and GIF, with its reconstructions, galleries of real images and heat map.

disent traverse runs/x --latents active
disent traverse runs/x --image photo.png --to 3 --latents 0,4
disent traverse runs/x --condition subject=3
disent traverse runs/x --name z3=smile --name z7=turn
"""

import argparse
import re
from pathlib import Path

from disent.cli.options import add_condition, add_run, assignment
from disent.runs.folder import Run
from disent.utils.importing import import_lightning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, in the run's traversals folder")
    parser.add_argument(
        "--image", type=_image, metavar="N|FILE", help="start from the Nth example or a file, not from a typical image"
    )
    parser.add_argument(
        "--to", type=_image, metavar="N|FILE", help="also interpolate towards this image, and swap latents with it"
    )
    parser.add_argument(
        "--latents",
        metavar="0,3|active|all",
        help="the latents to show, by number or name (default: the active ones, and a line that names the rest)",
    )
    parser.add_argument(
        "--name",
        type=assignment,
        action="append",
        default=[],
        metavar="z3=smile",
        help="name a latent from now on, in the run's pictures, tables and board; z3=z3 takes the name back",
    )
    add_condition(parser, "draw the image as this class or number, in place of its own")


def run(args: argparse.Namespace) -> None:
    import_lightning()
    from disent.evaluation.api import traverse

    names, owner = dict(args.name), Run.holding(args.run)
    owner = owner if owner and owner.config_file.exists() else None
    options = {"names": names, "condition": dict(args.condition), "data_path": args.data_path}
    options |= {"device": args.accelerator, "config_dir": args.config_dir}
    pictures = traverse(args.run, None, args.image, args.to, args.latents, **options)
    written = pictures.save(args.out or _folder(args, owner))
    if names and owner:
        owner.write_latent_names({old: new for old, new in (owner.latent_names() | names).items() if old != new})
        print(owner.names_file)
    print(*written, sep="\n")


def _image(text: str) -> int | Path:
    try:
        return int(text)
    except ValueError:
        return Path(text)


def _folder(args: argparse.Namespace, owner: Run | None) -> Path:
    """The run's own pictures stay as they are, so any other view gets a folder named for it: image-3_to-cat-png."""
    default = owner.pictures if owner else Path(f"traversals-{args.run.stem}")
    asked = {"image": args.image, "to": args.to, "latents": args.latents} | dict(args.condition)
    parts = [f"{flag}-{getattr(value, 'name', value)}"[:60] for flag, value in asked.items() if value is not None]
    return default / re.sub(r"\W", "-", "_".join(parts))
