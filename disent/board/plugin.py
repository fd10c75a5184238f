"""What TensorBoard loads. Every TensorBoard in the environment imports this file, so the rest loads on first use."""

import argparse
import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tensorboard.backend.http_util import Respond
from tensorboard.context import RequestContext
from tensorboard.plugins import base_plugin
from werkzeug import Request, Response

from disent.board.hosts import is_loopback, loopback_only
from disent.errors import DisentError

if TYPE_CHECKING:
    from disent.board.catalogue import Catalogue
    from disent.board.explorer import Explorer

_TYPES = {".js": "text/javascript", ".css": "text/css"}


class LatentsLoader(base_plugin.TBLoader):
    def define_flags(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument_group("disent's Latents tab").add_argument(
            "--disent_config_dir", metavar="DIR", help="import the classes that checkpoints name, also from this folder"
        )

    def fix_flags(self, flags: argparse.Namespace) -> None:
        if flags.disent_config_dir and not Path(flags.disent_config_dir).is_dir():
            raise base_plugin.FlagsError(f"there is no folder {flags.disent_config_dir}")

    def load(self, context: base_plugin.TBContext) -> "LatentsPlugin | None":
        flags = context.flags
        folders = {"": context.logdir} if context.logdir else _named_folders(flags.logdir_spec)
        local = not flags.bind_all and is_loopback("localhost" if flags.host is None else flags.host)
        return LatentsPlugin(folders, flags.disent_config_dir, context.data_provider, local) if folders else None


class LatentsPlugin(base_plugin.TBPlugin):
    plugin_name = "latents"

    def __init__(
        self, folders: Mapping[str, str | Path], config_dir: str | None = None, provider: Any = None, local: bool = True
    ) -> None:
        """`folders` are by the name that their runs' names begin with, and `provider` is TensorBoard's.

        A `local` server listens on loopback.
        """
        self.folders, self.config_dir, self.provider, self.local = folders, config_dir, provider, local
        self._explorers: dict[str, tuple[str, Explorer]] = {}  # by run, with the checkpoint's version; oldest first
        self._loading = threading.Lock()

    @cached_property
    def catalogue(self) -> "Catalogue":
        from disent.board.catalogue import Catalogue

        return Catalogue(self.folders)

    def is_active(self) -> bool:
        logged = self.provider.list_runs(RequestContext(), experiment_id="") if self.provider else []
        return self.catalogue.has_runs([run.run_name for run in logged])

    def frontend_metadata(self) -> base_plugin.FrontendMetadata:
        return base_plugin.FrontendMetadata(es_module_path="/index.js", tab_name="Latents", disable_reload=True)

    def get_plugin_apps(self) -> dict[str, Any]:
        files = [file for file in Path(__file__).with_name("static").iterdir() if file.suffix in _TYPES]
        routes = {f"/{file.name}": partial(_send_file, file) for file in files}
        for answer in (self.runs, self.validations, self.picture, self.model):
            routes[f"/{answer.__name__}"] = partial(_send_json, answer)
        for name in ("frame", "map", "extremes", "example"):
            routes[f"/{name}"] = partial(_send_json, partial(self._of_held, name))
        apps = {route: Request.application(handler) for route, handler in routes.items()}
        return {route: loopback_only(app) if self.local else app for route, app in apps.items()}

    # Each route takes the keys of one JSON object, the query's `q`.

    def runs(self, chosen: Sequence[str] | None = None, held: Sequence[str] = ()) -> dict[str, Any]:
        from disent.board.listing import listing

        return listing(self.catalogue, chosen, held)

    def validations(self, run: str) -> dict[str, Any]:
        from disent.board.validations import read_validations

        return read_validations(self.catalogue.run(run))

    def picture(self, run: str, name: str, step: int) -> dict[str, Any]:
        from disent.board.validations import read_picture

        return read_picture(self.catalogue.run(run), name, step)

    def model(self, run: str) -> dict[str, Any]:
        return self._explorer(run).describe()

    def _of_held(self, method: str, run: str, **query: Any) -> dict[str, Any]:
        held = self._explorers.get(run)  # a drag goes on with the model that it began with, while a newer one loads
        return getattr(held[1] if held else self._explorer(run), method)(**query)

    def _explorer(self, name: str) -> "Explorer":
        from disent.board.catalogue import MOST_CHOSEN, model_version

        run = self.catalogue.run(name)
        with self._loading:
            from disent.board.loading import open_explorer

            current, held = model_version(run), self._explorers.get(name)
            if not held or held[0] != current:
                held = current, open_explorer(run, self.config_dir)
            others = [item for item in self._explorers.items() if item[0] != name]
            self._explorers = dict([*others, (name, held)][-MOST_CHOSEN:])
            return held[1]


def _named_folders(logdir_spec: str) -> dict[str, str]:
    """By TensorBoard's rules. A folder with no name is named by its path.

    >>> _named_folders("new:runs/a,/old/b:c")
    {'new': 'runs/a', '/old/b:c': '/old/b:c'}
    """
    folders: dict[str, str] = {}
    for part in filter(None, logdir_spec.split(",")):
        name, _, path = part.partition(":")
        folders |= {name: path} if path and part[0] != "/" and not os.path.splitdrive(part)[0] else {part: part}
    return folders


def _send_file(file: Path, request: Request) -> Response:
    return Respond(request, file.read_bytes(), _TYPES[file.suffix])


def _send_json(answer: Callable[..., dict[str, Any]], request: Request) -> Response:
    from disent.utils.files import plain

    try:
        return Respond(request, plain(answer(**json.loads(request.args.get("q", "{}")))), "application/json")
    except Exception as error:  # a user's model or a damaged file can raise anything, and the tab owes a line on why
        message = str(error) if isinstance(error, DisentError) else f"{type(error).__name__}: {error}"
        return Respond(request, {"error": " ".join(message.split())[:500]}, "application/json", code=400)
