"""`validity`: shortcuts, leaks, circular labels, overlap with the training set, and repeated measurements."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, between, intervals, studies
from study.trial import Trial
from study.worlds.corners import CLUSTERED, Design
from study.worlds.predictions import UNEQUAL
from truegauge._analyses.validity.predicting import Target
from truegauge._inference.held_out import enough
from truegauge._stats.crossfit import cell_shares, halves, quantile_codes

_BINS = 16


@dataclass(frozen=True)
class Shortcuts:
    """If `planted`, the nuisance goes with the label and a feature all but gives it away."""

    design: Design
    rate: float = 0.5
    planted: bool = False

    def __call__(self, rng: np.random.Generator) -> Seen:
        y = (special.ndtr(self.design.noise(rng)) < self.rate) * 1
        length, feature = (self.design.noise(rng) + lead * y for lead in ((0.7, 3.5) if self.planted else (0, 1.5)))
        table = {"y": y, "length": length, "feature": feature}
        result = tg.validity(
            table,
            label="y",
            nuisance="length",
            feature="feature",
            **self.design.columns(rng),
            seed=int(rng.integers(2**31)),
        )
        seen = alarms(result, "shortcut", "label-leak", due=self.planted)
        return seen | intervals(result, {} if self.planted else {"label_auc": 0.5})


def _feature(design: Design, rate: float, lead: float, rng: np.random.Generator) -> Seen:
    """Only the estimate. Its truth is the AUC, on new rows, of the two predictors that the folds fitted."""
    y, weight = (special.ndtr(design.noise(rng)) < rate) * 1, design.columns(rng).get("weight")
    x, fold = design.noise(rng) + lead * y, halves(y, design.cluster, rng)
    if not enough(y, fold, design.cluster):
        return {}
    auc = Target("label", "", np.arange(len(y)), y, fold, design.cluster, weight).by_cell(x, _BINS)
    cell, every = quantile_codes(x, _BINS), np.tile(np.arange(_BINS), 2)
    edges = np.r_[-np.inf, [x[cell == at].min() for at in range(1, _BINS)], np.inf]
    negatives, positives = (np.diff(special.ndtr(edges - mean)) for mean in (0, lead))
    # Rows of no weight, one in each bin of each fold, read off the fitted predictors.
    folds, weights = np.r_[fold, np.arange(2 * _BINS) < _BINS], np.ones(len(y)) if weight is None else weight
    scores = cell_shares(np.r_[cell, every], np.r_[y, 0 * every], 2, folds, np.r_[weights, 0 * every])[len(y) :, 1]
    truths = [positives @ (np.sign(each[:, None] - each) + 1) @ negatives / 2 for each in scores.reshape(2, -1)]
    return {"feature_auc": between(*auc.interval(0.95), sum(truths) / 2)}


def _strongest(features: int, rng: np.random.Generator) -> Seen:
    table = {"y": rng.integers(0, 2, 300)} | {f"x{at}": rng.standard_normal(300) for at in range(features)}
    result = tg.validity(table, label="y", seed=int(rng.integers(2**31)))
    return intervals(result, {"feature_auc": 0.5}) | alarms(result, "label-leak")


def _sources(n: int, gain: float, rng: np.random.Generator) -> Seen:
    """A model that is right on 85% of items, and on `gain` more of the fifth whose labels it helped make."""
    helped, y = np.arange(n) % 5 == 0, rng.integers(0, 2, n)
    table = {"y": y, "p": np.where(rng.random(n) < 0.85 + gain * helped, y, 1 - y), "by": np.where(helped, "a", "b")}
    result = tg.validity(table, label="y", prediction="p", label_source="by", assisted="a")
    return alarms(result, "circular-labels", due=gain > 0) | intervals(result, {"label_source_gap": gain})


def _overlap(copied: float, rng: np.random.Generator) -> Seen:
    """Rows of three coarse columns also match by chance."""
    train, test = rng.integers(0, 12, (3, 400)), rng.integers(0, 12, (3, 150))
    test = np.where(rng.random(150) < copied, train[:, :150], test)
    tables = [dict(zip("abc", each, strict=True)) for each in (test, train)]
    result = tg.validity(tables[0], train=tables[1])
    chance = np.unique(train, axis=1).shape[1] / 12**3
    seen = intervals(result, {"shared_rows": copied + (1 - copied) * chance})
    return seen | alarms(result, "split-overlap", due=copied > 0)


def _dated(design: Design, rng: np.random.Generator) -> Seen:
    """A tenth of the test rows are older than the newest training row."""
    train = {"day": np.linspace(-5, special.ndtri(0.1), 50)}
    result = tg.validity({"day": design.noise(rng)}, train=train, time="day", **design.columns(rng))
    return intervals(result, {"older_than_training": 0.1})


@dataclass(frozen=True)
class Measurements:
    """Three measurements of each item, with `noise`. They are off by `bias` on average, and by as much item by item."""

    design: Design
    noise: float
    bias: float = 0.0
    heavy: bool = False

    def __call__(self, rng: np.random.Generator) -> Seen:
        truth, shape = self.design.noise(rng), (3, self.design.size)
        errors = rng.standard_t(5, shape) * 0.6**0.5 if self.heavy else rng.standard_normal(shape)
        runs = truth + self.bias * (1 + self.design.noise(rng)) + self.noise * errors
        result = tg.validity(measurement=list(runs), trusted=truth, **self.design.columns(rng))
        lasting, steady = 2 * self.bias**2, 1 + self.bias**2
        truths = {"bias": self.bias, "systematic_error": lasting, "noise_variance": self.noise**2}
        truths |= {"mse": lasting + self.noise**2, "reliability": steady / (steady + self.noise**2)}
        seen = intervals(result, truths, "unreliable-interval")
        seen |= alarms(result, "biased-measurement", due=self.bias > 0)
        return seen | alarms(result, "noisy-measurement", due=truths["reliability"] < 0.7)


_SHORTCUTS = {
    "60 rows": Shortcuts(Design(60)),
    "500 rows, 5% positive": Shortcuts(Design(500), 0.05),
    "300 rows, unequal weights": Shortcuts(Design(300, weights=1.0)),
    "24 unequal clusters": Shortcuts(Design(UNEQUAL * 2)),
    "300 rows, a shortcut and a leak": Shortcuts(Design(300), planted=True),
}
_FEATURES = {
    "ordinary, a feature of 300 rows": (Design(300), 0.5, 1.5),
    "a feature that all but gives the label away": (Design(300), 0.5, 3.5),
    "a feature of 500 rows, 5% positive": (Design(500), 0.05, 1.5),
    "a feature, unequal weights": (Design(300, weights=1.0), 0.5, 1.5),
    "a feature, 24 unequal clusters": (Design(UNEQUAL * 2), 0.5, 1.5),
}
_MEASUREMENTS = {
    "ordinary, 100 items, noisy and biased": Measurements(Design(100), 1.0, 0.3),
    "12 items measured": Measurements(Design(12), 0.65),
    "50 items, heavy-tailed noise": Measurements(Design(50), 0.65, heavy=True),
    "150 items, unequal weights": Measurements(Design(150, weights=1.0), 0.65),
    "12 unequal clusters measured": Measurements(CLUSTERED, 0.65, 0.3),
}
_V = "validity"

TRIALS = [
    *(Trial(_V, x, each, studies(_V, "shortcut", "label-leak")) for x, each in _SHORTCUTS.items()),
    *(Trial(_V, x, partial(_feature, *each), studies(_V)) for x, each in _FEATURES.items()),
    Trial(_V, "the strongest of 15 useless features", partial(_strongest, 15), studies(_V, "label-leak")),
    *(Trial(_V, x, y, studies(_V, "biased-measurement", "noisy-measurement")) for x, y in _MEASUREMENTS.items()),
    Trial(_V, "20 assisted labels in 100", partial(_sources, 100, 0.0), studies(_V, "circular-labels")),
    Trial(_V, "assisted labels, 10 points better", partial(_sources, 800, 0.1), studies(_V, "circular-labels")),
    Trial(_V, "rows that match by chance", partial(_overlap, 0.0), studies(_V, "split-overlap", "common-rows")),
    Trial(_V, "a fifth of the rows copied", partial(_overlap, 0.2), studies(_V, "split-overlap")),
    Trial(_V, "older rows, unequal weights", partial(_dated, Design(100, weights=1.0)), studies(_V)),
]
