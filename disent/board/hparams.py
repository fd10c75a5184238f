"""TensorBoard's HParams tab, with room for the lead score.

It opens with five settings, which fill 1,280 pixels, and a run cannot know which of its own will differ from others'.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboard import plugin_util
from tensorboard.backend.http_util import Respond
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams import metadata
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from werkzeug import Request, Response

from disent.metrics import in_order

_ROOM = 3  # columns that leave a score in view
_ASKED_FIRST = ("model", "beta", "seed")


class NarrowHParamsPlugin(HParamsPlugin):
    def __init__(self, context: TBContext) -> None:
        super().__init__(context)
        self.provider = context.data_provider

    def get_plugin_apps(self) -> dict[str, Any]:
        return super().get_plugin_apps() | {"/experiment": Request.application(self._experiment)}

    def _experiment(self, request: Request) -> Response:
        request.environ.pop("HTTP_ACCEPT_ENCODING", None)
        response = Response.from_app(self.get_experiment_route, request.environ)
        experiment = json.loads(response.get_data()) if response.status_code == 200 else {}
        columns = {info["name"]: info for info in experiment.get("hparamInfos", [])}
        if "setup.other" not in columns:  # not disent's runs
            return response
        metrics = {info["name"]["tag"].removeprefix("metrics/"): info for info in experiment["metricInfos"]}
        experiment["hparamInfos"] = [columns[name] for name in telling(list(columns), self._settings(request))]
        experiment["metricInfos"] = [metrics[key] for key in in_order(metrics)]
        return Respond(request, experiment, "application/json")

    def _settings(self, request: Request) -> list[dict[str, str]]:
        context, tag = plugin_util.context(request.environ), metadata.SESSION_START_INFO_TAG
        runs = self.provider.list_tensors(context, experiment_id="", plugin_name=metadata.PLUGIN_NAME).values()
        starts = [metadata.parse_session_start_info_plugin_data(run[tag].plugin_content) for run in runs if tag in run]
        return [{name: str(value) for name, value in start.hparams.items()} for start in starts]


def telling(names: Sequence[str], runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The columns that tell the runs apart; then, while there is room, others that differ, and the rest.

    >>> runs = [{"lr": lr, "model": model, "other": model} for lr in (1, 2) for model in "ab"]
    >>> telling(["beta", "gamma", "lr", "model", "other", "seed"], runs)
    ['model', 'lr', 'other']
    """

    def distinct(columns: list[str]) -> int:
        return len({tuple(map(run.get, columns)) for run in runs})

    names = sorted(names, key=lambda name: (*_ASKED_FIRST, name).index(name))
    needed: list[str] = []
    for name in names:
        if distinct([*needed, name]) > distinct(needed):
            needed.append(name)
    ranked = sorted(names, key=lambda name: (name not in needed, distinct([name]) < 2))
    return [name for name in names if name in ranked[: max(_ROOM, len(needed))]]
