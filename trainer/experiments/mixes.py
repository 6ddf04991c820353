"""The paper's Figure 3: camera following and scene motion over training, for three data mixes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing
from camvig_core.models.model import CamViG
from camvig_core.models.transformer.sampling import FREE_MOTION_TEMPERATURE

from ..data.cache import check_sources
from ..data.shards import TrainingData
from ..recipe import Recipe
from ..run.folder import Run
from ..run.parallel import World
from ..run.runner import run_recipe
from ..run.snapshots import Progress
from ..stages.transformer import Settings, TransformerTask
from ..stored import read_record, write_record
from .following import scores
from .trials import SAMPLING, Subject, Trial, load_trials, scene_motion

MIXES = {"70/30": 0.7, "80/20": 0.8, "camera clips only": 1.0}
History = dict[int, dict[str, float]]


class MeasuredTask(TransformerTask):
    """Also generates the test videos at each validation. They do not affect the "error"."""

    def __init__(
        self,
        trials: list[Trial],
        lively: list[Trial],
        model: CamViG,
        data: TrainingData,
        settings: Settings,
        seed: int,
    ) -> None:
        super().__init__(model, data, settings, seed)
        self._travelling, self._lively = Subject(model, trials), Subject(model, lively)

    def validate(self) -> dict[str, float]:
        travelling, lively = self._travelling, self._lively
        flows = travelling.flows(travelling.cameras, SAMPLING, capture=False)
        following = scores(flows, travelling.trials)
        # Motion is sampled at a temperature here, because the most likely motion is none.
        free = replace(SAMPLING, motion_temperature=FREE_MOTION_TEMPERATURE)
        free_flows = lively.flows(lively.cameras, free, capture=False)
        return super().validate() | {
            "total_flow_mse": following["total_flow_mse"],
            "scene_motion": fmean(map(scene_motion, free_flows)),
        }


def compare(recipe: Recipe, run: Run, videos: int) -> bool:
    """Train the last stage once for each mix, from the same start. Return False if out of time."""
    *earlier, last = recipe.stages
    if last.kind != "transformer":
        raise CamViGError("The recipe's last stage must be a transformer stage.")
    world, record = World.current(), run.folder / "mixtures.json"
    names = {label: f"{last.name}-{share * 100:.0f}" for label, share in MIXES.items()}
    begun = read_record(record) or {"videos": videos}
    if (earlier_videos := begun.get("videos")) != videos:
        raise CamViGError(f"{run.folder} was begun with --videos {earlier_videos}, not {videos}.")
    with world.leader_first():
        if world.leads:
            run.check_own([*names.values(), *(stage.name for stage in earlier)])
            check_sources(recipe.data)
    trials = load_trials(run.data_folder, videos)
    lively = load_trials(run.data_folder, -(-videos // 4), lively=True)
    if world.leads:
        write_record(record, begun)
    histories = {}
    for label, share in MIXES.items():
        stage = replace(
            last,
            name=names[label],
            settings=replace(last.settings, camera_share=share),
            task=partial(MeasuredTask, trials, lively),
        )
        if not run_recipe(recipe, run, stage, names.values()):
            return False
        histories[label] = Progress.read(run.stage_folder(stage.name)).history
    if world.leads:
        marks = {
            "total_flow_mse": fmean(float((trial.flow**2).mean()) for trial in trials),
            "scene_motion": fmean(scene_motion(trial.flow) for trial in lively),
        }
        write_record(record, {"videos": videos, "mixes": histories, "marks": marks})
        _plot(histories, marks, run.folder / "mixtures.png")
        print(f"Wrote mixtures.png and mixtures.json in {run.folder}.")
    return True


def _plot(histories: dict[str, History], marks: dict[str, float], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.4), layout="constrained")
    panels = {
        "total_flow_mse": ("Total-flow MSE (px²)", "a still video"),
        "scene_motion": ("Scene motion before a still camera (px)", "the true videos"),
    }
    for axes, (key, (title, mark)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for label, history in histories.items():
            axes.plot(list(history), [row[key] for row in history.values()], "o-", label=label)
        axes.axhline(marks[key], color="grey", linestyle="--", label=mark)
        axes.set(title=title, xlabel="step", ylim=(0, None))
        axes.legend(frameon=False)
    with replacing(file) as draft:
        figure.savefig(draft, dpi=100)
