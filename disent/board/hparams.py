"""TensorBoard's HParams tab, with every setting that differs among the runs, and a score in view."""

import math
from typing import Any

from tensorboard.data.provider import RunTagFilter
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams import api_pb2, backend_context, metadata
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from disent.metrics import in_order

_ROOM = 4  # settings that leave a score in view at 1,280 pixels
_LEAD_SCORES = {"metrics/mig": "MIG", "validation/explained": "explained"}  # the first that any run has
_FIRST = ("model", "setup.data", "beta", "setup.lr", "setup.aligned", "seed", "gamma")
_LAST = "setup.other"


class DifferingHParamsPlugin(HParamsPlugin):
    def __init__(self, context: TBContext) -> None:
        super().__init__(context)
        self._context = _Columns(context)


class _Columns(backend_context.Context):
    """The page shows the first five settings and then the scores. Where that would hide them, one goes first."""

    def hparams_metadata(self, ctx: Any, experiment_id: str, run_tag_filter: Any = None) -> dict[str, dict[str, bytes]]:
        """Without the columns that any one run declares, so that they come from all, and with the lead score."""
        runs = super().hparams_metadata(ctx, experiment_id, run_tag_filter)
        scores = self.read_last_scalars(ctx, experiment_id, RunTagFilter(tags=_LEAD_SCORES))
        lead = next((tag for tag in _LEAD_SCORES if any(tag in own for own in scores.values())), "")
        for run, tags in runs.items():
            tags.pop(metadata.EXPERIMENT_TAG, None)
            score, start = scores.get(run, {}).get(lead), tags.get(metadata.SESSION_START_INFO_TAG)
            if start and score and math.isfinite(score.value):
                data = HParamsPluginData.FromString(start)
                data.session_start_info.hparams[_LEAD_SCORES[lead]].number_value = score.value
                tags[metadata.SESSION_START_INFO_TAG] = data.SerializeToString()
        return dict(runs)

    def experiment_from_metadata(self, *arguments: Any, **options: Any) -> api_pb2.Experiment:
        found = super().experiment_from_metadata(*arguments, **options)
        columns = sorted(found.hparam_infos, key=lambda one: (one.name == _LAST, (*_FIRST, one.name).index(one.name)))
        lead = [one for one in columns if one.name in _LEAD_SCORES.values()]
        settings = [one for one in columns if one not in lead]
        settings = [one for one in settings if one.differs] or settings[:_ROOM]
        for one in lead:
            one.differs = True  # or the page would put it last
        scores = in_order(one.name.tag.removeprefix("metrics/") for one in found.metric_infos if _is_score(one))
        first = [*(f"metrics/{key}" for key in scores), *_LEAD_SCORES]
        return api_pb2.Experiment(
            hparam_infos=lead + settings if len(settings) > _ROOM else settings,
            metric_infos=sorted(found.metric_infos, key=lambda one: (*first, one.name.tag).index(one.name.tag)),
        )


def _is_score(info: api_pb2.MetricInfo) -> bool:
    return bool(info.name.tag.startswith("metrics/"))
