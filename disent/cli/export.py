"""Write a run's encoder and decoder as files that need no disent.

disent export runs/x --out model.onnx    for onnxruntime; the decoder is model.decoder.onnx
disent export runs/x --out model.pt2     for torch.export.load; the decoder is model.decoder.pt2
"""

import argparse
from pathlib import Path

from disent.cli.options import add_run
from disent.utils.importing import import_lightning
from disent.utils.terminal import pasteable, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("model.onnx"), metavar="FILE", help="a new .onnx or .pt2 (model.onnx)"
    )


def run(args: argparse.Namespace) -> None:
    import_lightning()
    from disent.evaluation.exporting import export

    encoder, decoder = map(pasteable, export(args.run, args.out, data_path=args.data_path, config_dir=args.config_dir))
    say(
        f"Wrote the encoder to {encoder} and the decoder to {decoder}. Both were checked against the run, and their "
        "metadata says how to prepare images and what the latents are called.",
        stderr=False,
    )
