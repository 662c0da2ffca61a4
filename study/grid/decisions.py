"""`threshold` and `conformal`. A rule that is fitted to the rows has a truth of its own in each run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, between, interval, intervals, studies
from study.trial import Alarm, Run, Trial
from study.worlds.corners import CLUSTERED, Design
from truegauge._analyses.probabilities import targets
from truegauge._data.batch import Batch
from truegauge._stats.arrays import Floats
from truegauge._verdict.rules import Requirement

_EVEN = (np.arange(4_000) + 0.5) / 4_000


@dataclass(frozen=True)
class Calibrated:
    """Probabilities are a uniform value to a `power`, so a higher power makes positives rarer."""

    design: Design
    power: float = 1.0
    tied: bool = False

    def stated(self, uniform: Floats) -> Floats:
        return ((np.floor(uniform * 5) + 0.5) / 5 if self.tied else uniform) ** self.power

    def run(self, rng: np.random.Generator, **options: Any) -> tg.Result:
        p = self.stated(special.ndtr(self.design.noise(rng)))
        label = (special.ndtr(self.design.noise(rng)) < p) * 1
        seed = int(rng.integers(2**31))
        return tg.threshold(label=label, prediction=p, **self.design.columns(rng), **options, seed=seed)

    def rates(self, cut: float) -> dict[str, float]:
        p = self.stated(_EVEN)
        flagged = p >= cut
        return {
            "precision": p[flagged].mean() if flagged.any() else 1.0,
            "recall": p[flagged].sum() / p.sum(),
            "fpr": (1 - p[flagged]).sum() / (1 - p).sum(),
            "selection_rate": flagged.mean(),
            "cost": np.where(flagged, 1 - p, 4 * p).mean(),
        }

    def costs(self, rng: np.random.Generator) -> Seen:
        result = self.run(rng, cost_fp=1, cost_fn=4)
        tuned = result.estimate("threshold", "tuned")
        cut = tuned.value if tuned.value is not None else math.inf if str(tuned.undefined).startswith("no") else 0.0
        truths = {"cost: formula": self.rates(0.2)["cost"], "cost: tuned": self.rates(cut)["cost"]}
        seen = intervals(result, truths | ({} if self.tied else {"threshold: tuned": 0.2}), "unreliable-interval")
        extra = next(row for row in result.tables["extra_cost"] if row["rule"] == "0.5")
        truth = self.rates(0.5)["cost"] - truths[f"cost: {extra['versus']}"]
        return seen | {"extra cost": between(extra["low"], extra["high"], truth)} | alarms(result, "miscalibrated")


@dataclass(frozen=True)
class Target:
    """`cut` is the threshold that just meets the target."""

    world: Calibrated
    metric: str
    cut: float

    def __call__(self, rng: np.random.Generator) -> Seen:
        level, sign = round(self.world.rates(self.cut)[self.metric], 4), -1 if self.metric == "fpr" else 1
        result = self.world.run(rng, target=f"{self.metric}{'>' if sign > 0 else '<'}={level}")
        if result.verdict != "pass":
            return {"the target is broken": Alarm(False), "the target is met": Alarm(False, due=True)}
        rates = self.world.rates(result.estimate("threshold").value or 0.0)
        broken = sign * (rates[self.metric] - level) < -1e-4
        truths = {name: rates[name] for name in ("precision", "recall", "fpr")} | {"threshold": self.cut}
        seen = intervals(result, truths, "unreliable-interval")
        return seen | {"the target is broken": Alarm(broken), "the target is met": Alarm(not broken, due=True)}


def _two_models(design: Design, rng: np.random.Generator) -> Seen:
    """Scorecard points: a positive's are higher by 1 in the old model, and by 1.5 in the new. Costs are 1 and 4."""
    label, shared = (special.ndtr(design.noise(rng)) < 0.3) * 1, design.noise(rng)
    gaps = {"old": 1.0, "new": 1.5}
    points = {name: 10 + gap * label + 0.8 * shared + 0.6 * design.noise(rng) for name, gap in gaps.items()}
    options = {"cost_fp": 1, "cost_fn": 4, "seed": int(rng.integers(2**31)), **design.columns(rng)}
    result = tg.threshold(label=label, prediction=points, **options)

    def cost(model: str) -> float:
        found = result.estimate("threshold", model)
        cut = found.value if found.value is not None else math.inf if str(found.undefined)[:2] == "no" else -math.inf
        return float(0.7 * special.ndtr(10 - cut) + 4 * 0.3 * special.ndtr(cut - 10 - gaps[model]))

    return intervals(result, {"cost: new less old": cost("new") - cost("old")}, "unreliable-interval")


def _weighted_precision(rng: np.random.Generator) -> Seen:
    """Only the choice and its interval. With weights it is slow, and the command makes it six times."""
    p, rule = rng.random(500), Requirement.parse("precision>=0.7")
    weight = rng.lognormal(0, 1, 500)
    batch = Batch(500, {"label": (rng.random(500) < p) * 1, "weight": weight / weight.mean()})
    cut = targets.tuner(rule, 0.95)(batch, p)
    return {
        "threshold": between(*targets.target_bounds(rule, batch, p, 0.95), 0.4),
        "the target is broken": Alarm(cut < 0.4),
        "the target is met": Alarm(0.4 <= cut < math.inf, due=True),
    }


def _groups(level: float, rng: np.random.Generator) -> Seen:
    """In one of three groups, positives score lower if `level` is under 1, and so are missed."""
    group, p = np.arange(600) % 3, rng.random(600)
    label = (rng.random(600) < p) * 1
    result = tg.threshold(label=label, prediction=p * np.where(group, 1, level), slice=group, target="recall>=0.8")
    return alarms(result, "target-missed-in-slice", due=level < 1)


def _budget(rng: np.random.Generator) -> Seen:
    world = Calibrated(Design(200))
    result = world.run(rng, budget="10%")
    rates = world.rates(result.estimate("threshold").value or 0.0)
    return intervals(result, {"threshold": 0.9, **{name: rates[name] for name in ("precision", "selection_rate")}})


def _deferral(rng: np.random.Generator) -> Seen:
    """The confidence of a uniform probability is uniform above a half, and so accuracy is 0.8 from 0.6 up."""
    result = Calibrated(Design(300)).run(rng, defer=True, target="accuracy>=0.8")
    if result.verdict != "pass":
        return {"the target is broken": Alarm(False)}
    cut = result.estimate("threshold").value or 0.0
    truths = {"threshold": 0.6, "risk: defer": (1 - cut) / 2, "coverage: defer": 2 * (1 - cut)}
    return intervals(result, truths, "unreliable-interval") | {"the target is broken": Alarm(cut < 0.6)}


@dataclass(frozen=True)
class Residuals:
    """Errors are normal, or t with 2 degrees of freedom. In one of the test's slices they are `wider`."""

    design: Design
    heavy: bool = False
    wider: float = 1.0

    def table(self, rng: np.random.Generator, design: Design, wider: float) -> dict[str, Any]:
        z, part = design.noise(rng), np.arange(design.size) % 3
        error = special.stdtrit(2, special.ndtr(z)) if self.heavy else z
        return {"y": error * np.where(part == 0, wider, 1), "p": 0 * z, "part": part, **design.columns(rng)}

    def within(self, cut: float) -> float:
        return 2 * (special.stdtr(2, cut) if self.heavy else special.ndtr(cut)) - 1

    def __call__(self, rng: np.random.Generator) -> Seen:
        fit = self.table(rng, self.design, 1.0)
        test = self.table(rng, self.design if len(fit) > 3 else Design(300), self.wider)
        roles = {name: name for name in ("cluster", "weight") if name in fit}
        result = tg.conformal(fit, label="y", prediction="p", task="regression", test=test, slice="part", **roles)
        cut = result.estimate("cutoff").value or math.inf
        truths = {
            "cutoff": special.stdtrit(2, 0.95) if self.heavy else special.ndtri(0.95),
            "coverage": (2 * self.within(cut) + self.within(cut / self.wider)) / 3,
        }
        seen = intervals(result, truths, "unreliable-interval")
        return seen | alarms(result, "undercovered", "undercovered-slice", due=self.wider > 1)


def _promise(rng: np.random.Generator) -> Seen:
    """A set of 95% coverage is an interval like any other, for the error of one new row."""
    errors = rng.standard_t(2, 20)
    result = tg.conformal(label=errors[1:], prediction=np.zeros(19), coverage=0.95)
    cut = result.estimate("cutoff").value or math.inf
    return {"the interval for a new row": between(-cut, cut, errors[0])}


def _sets(rng: np.random.Generator) -> Seen:
    """With two classes, a set holds each whose probability is at least 1 less the cutoff."""
    fit, test = ({"y": (rng.random(100) < p) * 1, "p": p} for p in rng.random((2, 100)) ** 4)
    result = tg.conformal(fit, label="y", prediction="p", test=test)
    chances = np.stack([_EVEN**4, 1 - _EVEN**4])
    held = 1 - chances <= (result.estimate("cutoff").value or 1.0)
    truths = {"coverage": (chances * held).sum(axis=0).mean(), "set_size": held.sum(axis=0).mean()}
    return {name: interval(result.estimate(name), x) for name, x in truths.items()} | alarms(result, "undercovered")


_COSTS = {
    "ordinary, costs, 300 rows": Calibrated(Design(300)),
    "costs, 40 rows": Calibrated(Design(40)),
    "costs, unequal weights, five values": Calibrated(Design(300, weights=1.0), tied=True),
    "costs, 12 unequal clusters": Calibrated(CLUSTERED),
}
_TARGETS: dict[str, Run] = {
    "recall, unequal weights": Target(Calibrated(Design(300, weights=1.0)), "recall", 0.5),
    "ordinary, precision, 500 rows": Target(Calibrated(Design(500)), "precision", 0.5),
    "precision, five values": Target(Calibrated(Design(500), tied=True), "precision", 0.7),
    "recall, 5% positive": Target(Calibrated(Design(600), 19), "recall", 0.15),
    "false positives, 12 unequal clusters": Target(Calibrated(CLUSTERED), "fpr", 0.5),
    "precision, unequal weights": _weighted_precision,
}
_RESIDUALS = {
    "ordinary, 200 rows": Residuals(Design(200)),
    "25 rows, heavy tails": Residuals(Design(25), heavy=True),
    "unequal weights": Residuals(Design(300, weights=1.0)),
    "12 unequal clusters": Residuals(CLUSTERED),
    "one slice's errors doubled": Residuals(Design(200), wider=2),
}
_MISSED = studies("threshold", "target-missed-in-slice")
_UNDERCOVERED = studies("conformal", "undercovered", "undercovered-slice")

TRIALS = [
    *(Trial("threshold", x, each.costs, studies("threshold", "miscalibrated")) for x, each in _COSTS.items()),
    *(Trial("threshold", x, each, studies("threshold", "target-not-shown")) for x, each in _TARGETS.items()),
    Trial("threshold", "ordinary, two models' costs", partial(_two_models, Design(500)), studies("threshold")),
    Trial("threshold", "two models' costs, 60 rows", partial(_two_models, Design(60)), studies("threshold")),
    Trial("threshold", "a target in three like groups", partial(_groups, 1.0), _MISSED),
    Trial("threshold", "a target that one group misses", partial(_groups, 0.4), _MISSED),
    Trial("threshold", "ordinary, a budget of 20 rows in 200", _budget, studies("threshold")),
    Trial("threshold", "ordinary, deferral, 300 rows", _deferral, studies("threshold")),
    *(Trial("conformal", corner, each, _UNDERCOVERED) for corner, each in _RESIDUALS.items()),
    Trial("conformal", "19 rows, heavy tails, 95% promised", _promise, studies("conformal")),
    Trial("conformal", "sets, 100 rows", _sets, studies("conformal", "undercovered")),
]
