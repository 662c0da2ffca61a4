"""`calibrate`: the test, the intervals that describe a miscalibration, and the gain from a repair."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, between, interval, intervals, studies
from study.trial import Alarm, Trial
from study.worlds.corners import CLUSTERED, Design
from truegauge._analyses.probabilities import calibrate, common, repair
from truegauge._metrics.scores import LEAST_PROBABILITY
from truegauge._options.probabilities import Calibrate
from truegauge._stats.arrays import Array, Floats

GRID = special.ndtri((np.arange(20_000) + 0.5) / 20_000)


def _scores(true: Floats, stated: Floats) -> dict[str, float]:
    yes, no = (np.log(np.maximum(x, LEAST_PROBABILITY)) for x in (stated, 1 - stated))
    return {
        "ece": np.abs(np.bincount(np.minimum(stated * 10, 9).astype(int), true - stated)).sum() / len(true),
        "brier": np.mean((true - stated) ** 2 + true * (1 - true)),
        "log_loss": -np.mean(true * yes + (1 - true) * no),
    }


@dataclass(frozen=True)
class Stated:
    """True log odds are normal about `shift`. The model multiplies them by `sharpen`."""

    design: Design
    sharpen: float = 1.0
    shift: float = 0.0
    tied: bool = False

    def chances(self, z: Floats) -> tuple[Floats, Floats]:
        logit = self.shift + 1.5 * (np.rint(z).clip(-1, 1) if self.tied else z)
        return special.expit(logit), special.expit(self.sharpen * logit)

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        true, stated = self.chances(self.design.noise(rng))
        label = (special.ndtr(self.design.noise(rng)) < true) * 1
        return {"label": label, "prediction": stated, **self.design.columns(rng)}

    @cached_property
    def truths(self) -> dict[str, float]:
        true, stated = self.chances(GRID)
        return _scores(true, stated) | {
            "miscalibration": np.mean((true - stated) ** 2),
            "discrimination": true.var(),
            "uncertainty": true.mean() * (1 - true.mean()),
            "calibration_slope": 1 / self.sharpen,
            "calibration_intercept": 0.0,
        }

    def observe(self, result: tg.Result) -> Seen:
        seen = intervals(result, self.truths, "unreliable-interval")
        return seen | alarms(result, "miscalibrated", due=self.sharpen != 1)

    def assessed(self, rng: np.random.Generator) -> Seen:
        data = self.draw(rng)
        return self.observe(_assessed(data, rng)) if np.ptp(data["label"]) else {}

    def drawn(self, rng: np.random.Generator) -> Seen:
        """With the reliability diagrams."""
        result = tg.calibrate(**self.draw(rng), seed=_seed(rng))
        true, stated = self.chances(GRID)
        top, band = result.tables["reliability"][-1], result.tables["isotonic_reliability"]
        middle = band[len(band) // 2]
        return self.observe(result) | {
            "a bin's observed rate": between(
                top["low"], top["high"], true[(stated * 10).astype(int) == int(top["stated"] * 10)].mean()
            ),
            "the curve leaves its band at a point": Alarm(not middle["low"] <= middle["observed"] <= middle["high"]),
        }


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _assessed(data: dict[str, Array], rng: np.random.Generator) -> tg.Result:
    """The command without its diagrams, which take most of its time."""
    options = Calibrate.checked(data | {"seed": _seed(rng)})
    report = common.Report(common.load_labelled(options), options.level)
    calibrate._assess(report, report.dataset.models, options)
    return report.result("calibrate")


def _classes(rng: np.random.Generator) -> Seen:
    logits = rng.standard_normal((150, 3)) + np.array([0, 0, -2])
    label = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    label[:3] = range(3)  # the command refuses more columns than classes
    result = _assessed(
        {"label": label, "prediction": special.softmax(logits, axis=1), "slice": np.arange(150) % 2}, rng
    )
    own = [each for each in result.estimates if each.metric == "class_ece"][-1]
    return alarms(result, "miscalibrated") | {"class_ece": between(own.low, own.high, 0.0)}


@dataclass(frozen=True)
class Repair:
    """The truth is the change that the saved fit makes to each score on new rows."""

    world: Stated
    method: str

    def __call__(self, rng: np.random.Generator) -> Seen:
        options = Calibrate.checked(self.world.draw(rng) | {"seed": _seed(rng), "fit": self.method})
        report = common.Report(common.load_labelled(options), options.level)
        repair.repair(report, options, lambda dataset, _: dataset)
        true, stated = self.world.chances(GRID[5::10])
        repaired = repair.fit_on(report.dataset, "prediction", self.method).map(stated)
        before, after = _scores(true, stated), _scores(true, repaired)
        return {
            f"change in {x.metric}: {self.method}": interval(x, after[x.metric] - before[x.metric])
            for x in report.estimates
            if x.versus
        }


_CORNERS = {
    "30 rows, doubled logits": Stated(Design(30), 2.0),
    "500 rows, 2% positive": Stated(Design(500), shift=-5),
    "100 rows, three values": Stated(Design(100), tied=True),
    "300 rows, unequal weights": Stated(Design(300, weights=1.0)),
    "12 unequal clusters": Stated(CLUSTERED),
    "500 rows, doubled logits": Stated(Design(500), 2.0),
}
_STUDIES = studies("calibrate", "miscalibrated")

TRIALS = [
    Trial("calibrate", "ordinary, 200 rows", Stated(Design(200)).drawn, _STUDIES),
    *(Trial("calibrate", corner, world.assessed, _STUDIES) for corner, world in _CORNERS.items()),
    Trial("calibrate", "a rare third class, and slices", _classes, _STUDIES),
    Trial("calibrate", "repair, 60 rows", Repair(Stated(Design(60), 2.0), "platt"), studies("calibrate")),
    Trial(
        "calibrate", "ordinary, repair, 400 rows", Repair(Stated(Design(400), 2.0), "isotonic"), studies("calibrate")
    ),
]
