"""The estimators. Each is `mean(plain) + sum(top) / sum(bottom)` for some terms of the rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from truegauge._analyses.offpolicy.log import Log
from truegauge._analyses.offpolicy.overview import Overview, sampling_of
from truegauge._data.batch import ALL, Batch, Slice
from truegauge._engine import Keyed, engine_for
from truegauge._options.online import Offpolicy
from truegauge._progress import track
from truegauge._stats.arrays import Floats, Ints, dot, sums_by
from truegauge._stats.resampling import Percentile, resample
from truegauge._stats.spread import Spread, from_power_sums, is_rounding, jackknife_df, jackknife_steps, power_sums
from truegauge._stats.uncertainty import Bounds, Proportion, Student, Uncertainty, Unknown, Widest


@dataclass(frozen=True)
class Terms:
    """Of one batch."""

    top: Floats
    bottom: Floats | None = None  # 1 in each row, unless the estimator is self-normalised
    plain: Floats | None = None
    weight: Floats | None = None  # how far the estimate moves with each row's reward, times the number of rows
    sampling: Floats | None = None  # the rows' sampling weights

    def totals(self, rows: Ints | slice = slice(None)) -> Floats:
        """The rows, and the sums of top, bottom and plain by their sampling weights.

        Then the sums of squares of the sampling weights, alone and times `weight`.
        """
        top, each = self.top[rows], None if self.sampling is None else self.sampling[rows]

        def total(values: Floats | None) -> float:
            if each is None:
                return len(top) if values is None else float(values[rows].sum())
            return float(each.sum()) if values is None else dot(each, values[rows])

        force = each if self.weight is None else self.weight[rows] if each is None else each * self.weight[rows]
        squares = [len(top) if x is None else dot(x, x) for x in (each, force)]
        plain = 0 if self.plain is None else total(self.plain)
        return np.array([total(None), total(self.top), total(self.bottom), plain, *squares])

    def influence(self, totals: Floats) -> Floats:
        n, top, bottom, plain, *_ = totals
        ratio = (self.top - (1 if self.bottom is None else self.bottom) * (top / bottom)) / bottom
        own = ratio if self.plain is None else ratio + (self.plain - plain / n) / n
        return np.asarray(own if self.sampling is None else own * self.sampling)


def _value(totals: Floats) -> float:
    n, top, bottom, plain, *_ = map(float, totals)
    return (top / bottom if bottom else math.nan) + plain / n


def _units(totals: Floats) -> float:
    """The number of equal rows that would carry as much information."""
    return max(float(totals[0] * (totals[0] / totals[-2])), 2.0)


@dataclass(frozen=True)
class Estimator:
    terms: Callable[[Batch], Terms]
    noise: float = 0.0  # the variance of a reward that the estimator can't remove
    slack: Bounds = (0.0, 0.0)
    piece: Slice = ALL  # the rows that it is of
    design: float = 1.0  # as `Overview.design` gives it

    def of(self, rows: Batch) -> Terms:
        return replace(self.terms(rows), sampling=sampling_of(rows))

    def minus_mean(self) -> Estimator:
        """Against the logging policy, whose value is the mean reward of the same rows."""

        def terms(batch: Batch) -> Terms:
            own, reward = self.terms(batch), batch["reward"]
            plain = -reward if own.plain is None else own.plain - reward
            return replace(own, plain=plain, weight=None if own.weight is None else own.weight - 1)

        return replace(self, terms=terms)


def declared(log: Log, seen: Overview, clip: float) -> dict[str, Estimator]:
    """By name, with the one that the verdict rests on first."""
    n, noise, mean_weight = seen.rows, seen.variance("reward"), seen.mean("weight")
    if log.binary:  # two of each outcome are added, so that a log of one outcome does not look certain
        share = (seen.mean("reward") * n + 2) / (n + 4)
        noise = share * (1 - share)
    clipped, design = seen.clipped / seen.moments["weight"].n, seen.design("reward")
    slack = (clipped * max(-log.limits[0], 0), clipped * max(log.limits[1], 0))

    def terms(batch: Batch, normalised: bool = False, modelled: bool = False, clipped: bool = False) -> Terms:
        weight = np.minimum(batch["weight"], clip) if clipped else batch["weight"]
        outcome, model = (
            (batch["reward"] - batch["q_logged"], batch["q_target"]) if modelled else (batch["reward"], None)
        )
        return Terms(
            weight * outcome, weight if normalised else None, model, weight / mean_weight if normalised else weight
        )

    found = {
        "snips": Estimator(partial(terms, normalised=True), noise, design=design),
        "ips": Estimator(terms, noise, design=design),
        "clipped_ips": Estimator(partial(terms, clipped=True), noise, slack, design=design),
    }
    if "q_logged" not in log.batch:
        return found
    noise = seen.variance("residual") + max(noise - seen.variance("reward"), 0)
    return {
        "dr": Estimator(partial(terms, modelled=True), noise, design=seen.design("residual")),
        "sndr": Estimator(partial(terms, normalised=True, modelled=True), noise, design=seen.design("residual")),
        **found,
    }


def logged(declared: dict[str, Estimator]) -> Estimator:
    """The logging policy's value."""
    return replace(declared["ips"], terms=lambda batch: Terms(batch["reward"]))


def worst_cases(log: Log, seen: Overview) -> list[Estimator]:
    """The target's value if every outcome that the log can't show were the lowest possible, or the highest."""
    low, high = log.limits

    def terms(end: float, batch: Batch) -> Terms:
        weight = batch["weight"] * ~np.isnan(batch["reward"])
        return Terms(end + weight * (np.nan_to_num(batch["reward"]) - end), weight=weight)

    # If the n seen rewards are all alike, up to 4 in n + 4 may still differ, as in Wilson's interval.
    noise = seen.variance("reward") or (high - low) ** 2 * min(4 / (seen.rows - log.censored + 4), 0.25)
    return [Estimator(partial(terms, end), noise) for end in (low, high)]


@dataclass(frozen=True)
class Fitted:
    estimator: Estimator
    value: float
    spread: Spread
    squares: float  # the sum of the rows' squared shares in the estimate
    n_clusters: int | None
    rows: float  # in effect, under the sampling weights


def fit(log: Log, estimators: Sequence[Estimator]) -> list[Fitted]:
    """In two passes: totals, and then influences."""
    engine = engine_for(log.batch)
    totals = engine.summarise([lambda batch, x=each: x.of(x.piece.of(batch)).totals() for each in estimators])
    sums = engine.summarise([partial(_influence_sums, *each) for each in zip(estimators, totals, strict=True)])
    fitted = []
    for estimator, total, each in zip(estimators, totals, sums, strict=True):
        n, rows = float(total[0]), _units(total)
        if isinstance(each, Keyed):
            share, units = each.sums[0] / n, len(each.keys)
            spread = from_power_sums(power_sums(jackknife_steps(each.sums[1], share)), jackknife_df(share), units)
        else:
            spread, units = from_power_sums(each, rows - 1, rows), None
        fitted.append(Fitted(estimator, _value(total), spread, float(total[-1]) / n**2, units, rows))
    return fitted


def _influence_sums(estimator: Estimator, totals: Floats, batch: Batch) -> Floats | Keyed:
    batch = estimator.piece.of(batch)
    influence = estimator.of(batch).influence(totals)
    if batch.clusters is None:
        return power_sums(influence * math.sqrt(_units(totals) / (_units(totals) - 1)))
    keys, position = batch.clusters
    return Keyed(keys, [sums_by(position, each, len(keys)) for each in (sampling_of(batch), influence)])


def interval(log: Log, fitted: Fitted, options: Offpolicy, share: bool = False) -> tuple[Uncertainty, float]:
    """The interval and the standard error. `share` says that the estimate is a weighted share of 0/1 rewards."""
    value, spread, slack, asked = fitted.value, fitted.spread, fitted.estimator.slack, options.interval
    note = "" if fitted.n_clusters is None else ", cluster jackknife"
    note += ", weighted" * ("sampling" in log.batch)
    if spread.df == 0:
        return Unknown(value, "none: it rests on one cluster"), math.nan
    varies = not is_rounding(spread.std_error, value)
    if asked == "normal" and varies:
        return Student(value, "normal" + note, spread.std_error), spread.std_error
    if asked == "bootstrap" and varies:
        draws = _draws(fitted.estimator.piece.of(log.batch), fitted.estimator, options)
        return Percentile(value, "percentile bootstrap", draws, spread.df), spread.std_error
    # The sample variance is too small just when the heavy rows happen to have the usual reward. The floor is the
    # variance that these weights would give if every row's reward were as noisy as the average row's.
    squares = fitted.squares * fitted.estimator.design
    floor = fitted.estimator.noise * squares
    if not varies and not fitted.squares:
        return Student(value, "the policies agree in every row", 0.0), 0.0
    if not varies and not floor:
        return Unknown(value, "none: every reward is the same"), math.nan
    own = spread.tidied(value).student(value, "", slack=slack)
    parts: tuple[Uncertainty, ...] = own, Student(value, "", math.sqrt(floor), spread.df, slack=slack)
    if share:
        parts = replace(own, limits=(0.0, 1.0)), Proportion(min(value, 1.0), "", 1 / squares)
    method = "t with skewness correction and a variance floor" + (", widened for bias" if any(slack) else "")
    return Widest(value, method + note, parts), spread.std_error


def _draws(batch: Batch, estimator: Estimator, options: Offpolicy) -> Floats:
    """Every estimator sees the same resamples, and each resample has its own denominator."""
    terms, generator = replace(estimator.of(batch), weight=None), np.random.default_rng(options.seed)
    cluster = None if batch.clusters is None else batch.clusters[1]
    runs = track(range(options.resamples), "Resampling")
    draws = np.array([_value(terms.totals(resample(generator, batch.size, cluster))) for _ in runs])
    return draws[~np.isnan(draws)]
