"""Declarations of the metrics that explain a score: its CORP split, and the calibration line."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from truegauge._data.task import Task
from truegauge._engine import Keyed
from truegauge._engine.levels import levels
from truegauge._metrics import Fit, Metric, Rows, Size, UndefinedError, parse
from truegauge._metrics.base import POSITIVE, Influence
from truegauge._metrics.ranked import ladder, scored_classes
from truegauge._metrics.scores import claims
from truegauge._stats import logistic, scaling
from truegauge._stats.arrays import Array, Floats, dot, sums_by
from truegauge._stats.isotonic import Blocks, isotonic


def ece(bins: int) -> Metric:
    """The project's ECE, titled `ece` whatever the number of bins."""
    metric = parse(f"ece@{bins}")
    assert metric.takes is not None
    return replace(metric, takes=replace(metric.takes, default=bins))


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of negatives and of positives at each distinct probability, and the fits that follow from them."""

    steps: Keyed
    own: float  # the total Brier loss of the predictions

    def merge(self, other: Tally) -> Tally:
        return Tally(self.steps.merge(other.steps), self.own + other.own)

    @cached_property
    def weight(self) -> Floats:
        return self.steps.sums[0] + self.steps.sums[1]

    @cached_property
    def blocks(self) -> Blocks:
        return isotonic(self.steps.keys, self.steps.sums[1], self.weight)

    @cached_property
    def split(self) -> tuple[float, float, float]:
        """The total Brier loss of the predictions, of their isotonic recalibration, and of the base rate."""
        (negatives, positives), blocks = self.steps.sums, self.blocks
        constant = float(negatives.sum() * positives.sum() / self.weight.sum())
        return self.own, dot(blocks.weight, blocks.rate * (1 - blocks.rate)), constant

    @cached_property
    def recalibration_error(self) -> float:
        """Where nearly equal probabilities were taken as tied, how much less the isotonic fit could have lost.

        It would gain most if, within every step, the negatives lay below the positives.
        """
        if (widths := self.steps.widths) is None:
            return 0.0
        negatives, positives = self.steps.sums
        apart = positives * (widths > 0)
        weight = np.column_stack([negatives + (positives - apart), apart]).ravel()
        ones, used = np.column_stack([positives - apart, apart]).ravel(), weight > 0
        best = isotonic(np.flatnonzero(used) * 1.0, ones[used], weight[used])
        return max(self.split[1] - dot(best.weight, best.rate * (1 - best.rate)), 0.0)

    def line_error(self, coefficient: int) -> float:
        """The same for the line, to first order."""
        if self.steps.cells is None or self.steps.widths is None:
            return 0.0
        line, inverse, floor = self.line
        x, lowest = (scaling.log_odds(each, floor) for each in (self.steps.keys, self.steps.cells.lows))
        rate, (negatives, positives) = special.expit(line[0] * x + line[1]), self.steps.sums
        through_x = abs(inverse[coefficient, 0]) * (negatives * rate + positives * (1 - rate))
        through_rate = np.abs((inverse[coefficient, 0] * x + inverse[coefficient, 1]) * line[0])
        return dot(through_x + through_rate * self.weight * rate * (1 - rate), x - lowest)

    @cached_property
    def line(self) -> tuple[Floats, Floats, float]:
        """The slope and intercept of the outcomes on the log odds, their inverse information, and the floor used."""
        floor = scaling.floor_for(self.steps.keys)
        x = scaling.log_odds(self.steps.keys, floor)
        try:
            slope, intercept = scaling.logistic_line(x, self.steps.sums[1], self.weight)
        except scaling.FitError as error:
            raise UndefinedError(str(error)) from None
        rate = special.expit(slope * x + intercept)
        information = logistic.information(scaling.with_intercept(x), self.weight * rate * (1 - rate))
        inverse = np.linalg.pinv(information, rcond=1e-14)
        return np.array([slope, intercept]), inverse, floor


def _class_tally(rows: Rows, code: int) -> Tally:
    stated = rows.score if rows.score.ndim == 1 else rows.score[:, code]
    return rows.shared(("tally", code), lambda: Tally(ladder(rows, code), _loss(rows, stated, rows.label == code)))


def _loss(rows: Rows, stated: Floats, happened: Array) -> float:
    gap = stated - happened
    return dot(rows.weighted(gap), gap)


def claims_tally(rows: Rows) -> Tally:
    """Of the positive class, or else of the top class."""

    def compute() -> Tally:
        found = levels(rows.batch, ("claims", rows.model), lambda batch: claims(replace(rows, batch=batch))[0])
        size = len(found.values)
        sums = sums_by(found.position + claims(rows)[1] * size, rows.batch.weight, 2 * size)
        return Tally(found.keyed(*sums.reshape(2, -1)), _loss(rows, *claims(rows)))

    return _class_tally(rows, 1) if rows.score.ndim == 1 else rows.shared("top tally", compute)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Split(Metric):
    """A signed sum of the three losses of `Tally.split`. Several classes add up, as they do in the Brier score."""

    signs: tuple[int, int, int]

    def summarise(self, rows: Rows) -> dict[int, Tally]:
        return {code: _class_tally(rows, code) for code in scored_classes(rows.task)}

    def fit(self, summary: dict[int, Tally], size: Size, task: Task) -> Fit:
        own, recalibrated, constant = self.signs
        value = sum(float(np.dot(self.signs, each.split)) for each in summary.values()) / size.weight

        def influence(rows: Rows) -> Influence:
            """Each fit minimises its own loss, so to first order a row acts only through its own term."""
            total = np.full(rows.batch.size, -value)
            for code, tally in summary.items():
                stated = rows.score if rows.score.ndim == 1 else rows.score[:, code]
                happened = rows.label == code
                if own:
                    total += own * (stated - happened) ** 2
                if recalibrated:
                    total += recalibrated * (tally.blocks.at(stated) - happened) ** 2
                if constant:
                    total += constant * (tally.steps.sums[1].sum() / size.weight - happened) ** 2
            return Influence(rows.weighted(total) / size.weight)

        # The isotonic fit flatters itself by at most twice the variance of each of its blocks (Mallows' penalty).
        rates = [(x.rate * x.weight + 1) / (x.weight + 2) for x in (each.blocks for each in summary.values())]
        bias = 2 * sum(dot(rate, 1 - rate) for rate in rates) / size.effective if recalibrated else 0.0
        error = sum(each.recalibration_error for each in summary.values()) / size.weight if recalibrated else 0.0
        return Fit(max(value, 0.0), influence, unseen=2 / size.effective**2, bias=bias, error=error)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Line(Metric):
    coefficient: int

    def summarise(self, rows: Rows) -> Tally:
        return claims_tally(rows)

    def fit(self, summary: Tally, size: Size, task: Task) -> Fit:
        line, inverse, floor = summary.line

        def influence(rows: Rows) -> Influence:
            def residuals() -> tuple[Floats, Array]:
                stated, happened = claims(rows)
                x = scaling.log_odds(stated, floor)
                return x, rows.weighted(happened - special.expit(line[0] * x + line[1]))

            x, residual = rows.shared(("line", *line), residuals)
            return Influence((inverse[self.coefficient, 0] * x + inverse[self.coefficient, 1]) * residual)

        return Fit(float(line[self.coefficient]), influence, error=summary.line_error(self.coefficient))


SPLIT = [
    _Split(name="miscalibration", about="", form="probabilities", better="lower", limits=POSITIVE, signs=(1, -1, 0)),
    _Split(name="discrimination", about="", form="probabilities", better="higher", limits=POSITIVE, signs=(0, -1, 1)),
    _Split(name="uncertainty", about="", form="probabilities", better="lower", limits=POSITIVE, signs=(0, 0, 1)),
]
LINE = [
    _Line(name="calibration_slope", about="", form="probabilities", better="zero", coefficient=0),
    _Line(name="calibration_intercept", about="", form="probabilities", better="zero", coefficient=1),
]
UNDIRECTED = ("uncertainty", "calibration_slope")  # neither higher, lower nor nearer 0 is better
