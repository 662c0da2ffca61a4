"""What the test set shares with the training set: ids, groups, rows, near copies and time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from truegauge._analyses.validity.reading import Report, TestSet
from truegauge._data import kinds
from truegauge._data.column import Column, factor
from truegauge._data.table import Table
from truegauge._errors import InputError, listing, quote
from truegauge._metrics.tokens import by_word
from truegauge._options.base import flag
from truegauge._result import Finding, Record
from truegauge._result.words import count, percent
from truegauge._stats import neighbours
from truegauge._stats.arrays import Array, Bools, Floats, Ints, dot
from truegauge._stats.combine import Difference
from truegauge._stats.linearised import Items
from truegauge._stats.uncertainty import Proportion

_MOST_EXAMPLES = 20
_CHARACTERS = 2_000  # of each text
_DIMENSIONS = 8
_BASE_ROWS = 10_000
_TEMPLATED = 0.2  # a training set with this share of near copies may be made from templates
_MOST_NEAR_BY_CHANCE = 0.2  # points on a line give 0.1, and each further dimension a tenth of that
_MOST_HIDDEN = 0.1  # the share of test rows that may be copies, hidden among chance matches, in a check that passes

Pair = tuple[Column, Column]  # the training set's copy, and the test set's


@dataclass(frozen=True)
class Matches:
    metric: str
    subject: str
    words: str  # what the matched test rows do
    partner: Ints  # each test row's match among the training rows, or -1
    natural: Bools | None = None  # the same search within the training set, where matches can arise by chance
    templated: bool = False  # the natural matches may themselves be copies, made before the split


def shared(data: TestSet, train: Table, report: Report) -> Bools:
    """The test rows that overlap beyond chance."""
    searches, size = list(_searches(data, train, report)), data.table.size
    if not searches:
        if (time := data.column("time")) and train.find(time.name):
            if data.options.save is not None:
                raise InputError(f"--save needs rows to compare, and {train.name} shares only --time. Leave it out.")
            return np.zeros(size, dtype=bool)  # the order in time can still be checked
        raise InputError(f"{train.name} shares no usable column with {data.table.name}: it has {listing(train.names)}.")
    flagged, doubts, compared = np.zeros(size, dtype=bool), [], {each.metric for each in searches}
    for each in searches:
        matched = each.partner >= 0
        share = Items(size, None, data.cluster).share(matched.astype(np.float64)).uncertainty
        weighted = Items(size, data.weight, data.cluster).share(matched.astype(np.float64)).uncertainty
        report.add(weighted, each.metric, each.subject, size)
        if not matched.any():
            continue
        message = f"{int(matched.sum()):,} of {count(size, 'test row')} ({_rates(matched, data)}) {each.words}."
        if each.natural is not None:  # rows against rows, since the training set has no weights
            usual = Proportion(float(each.natural.mean()), "Wilson", len(each.natural) / 2)  # they match in pairs
            excess = Difference(share.value - usual.value, "", share, usual)
            message += f" Within the training set, {_rate(usual.value)} of rows match another in that way"
            if excess.bounds((1 - report.level) / len(searches))[0] <= 0:
                message += ", so these may be chance. Only ids or groups can tell."
                report.findings.append(
                    Finding(code="common-rows", severity="info", message=message, metric=each.metric)
                )
                hidden = excess.interval(report.level)[1] > _MOST_HIDDEN * (1 - usual.value)
                if "shared_groups" not in compared and (each.templated or (hidden and "shared_ids" not in compared)):
                    doubts.append(each)
                continue
            message += "."
        flagged |= matched
        advice = "Split again so that copies and groups stay on one side, or measure without the shared rows (--save)."
        about: Record = {"subject": each.subject, "metric": each.metric}
        report.findings.append(Finding(code="split-overlap", severity="warn", message=message, advice=advice, **about))
        report.tables.setdefault("shared_rows", []).extend(
            {"match": each.metric, "test": data.table.locate(row), "train": train.locate(int(each.partner[row]))}
            for row in np.flatnonzero(matched)[:_MOST_EXAMPLES].tolist()
        )
    if flagged.any():
        by_weight = "" if data.weight is None else f" ({_rate(np.average(flagged, weights=data.weight))} by weight)"
        report.conclude(
            "overlap", False, f"{_rate(flagged.mean())} of test rows{by_weight} overlap with the training set."
        )
    elif doubts:
        message = f"Overlap is not ruled out: test rows {doubts[0].words}, but so do training rows."
        report.leave_open("overlap", message, "Name in --cluster a column that says where each row came from.")
    else:
        report.conclude("overlap", True, "Nothing is shared with the training set beyond chance.")
    return flagged


def _rate(share: float) -> str:
    return percent(float(f"{share:.3g}"))


def _rates(rows: Bools, data: TestSet) -> str:
    plain = _rate(rows.mean())
    return plain if data.weight is None else f"{plain}, or {_rate(np.average(rows, weights=data.weight))} by weight"


def _searches(data: TestSet, train: Table, report: Report) -> Iterator[Matches]:
    for role, metric in (("id", "shared_ids"), ("cluster", "shared_groups")):
        if (column := data.column(role)) is not None and not train.find(column.name):
            report.skip(
                "overlap", f"{train.name} has no column {quote(column.name)}, so {flag(role)} was not compared."
            )
        elif column is not None:
            yield _keys((train.column(column.name), column), metric)
    yield from _unnamed_keys(data, train, report)
    named = [*data.roles["feature"], *data.roles["text"]]
    for name in named:
        train.column(name, "--feature or --text")
    names = named if data.roles["feature"] else data.others("text", "nuisance", "part")
    pairs = {name: (train.column(name), data.table.column(name)) for name in names if train.find(name)}
    kind = {
        name: "text" if name in data.roles["text"] else kinds.kind_of(pair, name in named)
        for name, pair in pairs.items()
    }
    pairs = {name: pair for name, pair in pairs.items() if kind[name] not in ("id", "records", "empty")}
    values = {name: _values(pair, kind[name]) for name, pair in pairs.items()}
    values = {name: each for name, each in values.items() if kind[name] == "text" or not _marks_split(each, train.size)}
    if not values:
        report.skip("overlap", "The two sets share no column of inputs, so their rows were not compared.")
        return
    exact = _exact(values, any(kind[name] in ("text", "embedding") for name in pairs), train.size)
    # A blank line, or a row with no value at all, is a copy of nothing.
    exact.partner[np.logical_and.reduce([_is_blank(pairs[name][1]) for name in values])] = -1
    yield exact
    searches = [
        _near_texts(name, pair, data.options.similarity) for name, pair in pairs.items() if kind[name] == "text"
    ]
    measured = [x for name, x in values.items() if kind[name] in ("number", "embedding") and _is_fine(x)]
    searches += [_near_numbers(np.column_stack(measured), train.size, data.options.seed)] if measured else []
    for each in filter(None, searches):
        each.partner[exact.partner >= 0] = -1
        yield each


def _is_blank(column: Column) -> Bools:
    gaps = column.missing()
    return np.zeros(len(column.raw), dtype=bool) if gaps is None else gaps


def _keys(pair: Pair, metric: str) -> Matches:
    keys, known = kinds.texts(pair), len(pair[0].raw)
    partner = np.where(keys[known:].is_null().to_numpy(), -1, _partners(factor(keys)[0], known))
    noun = "an id" if metric == "shared_ids" else "a group"
    return Matches(
        metric, pair[1].name, f"have {noun} ({quote(pair[1].name)}) that is also in the training set", partner
    )


def _unnamed_keys(data: TestSet, train: Table, report: Report) -> Iterator[Matches]:
    """Ids that were given no role, such as a file's path or a patient's number, still show what is shared."""
    numbering = []
    for name in filter(train.find, data.others()):
        pair = train.column(name), data.table.column(name)
        if kinds.kind_of(pair) != "id":
            continue
        if any(each.text.drop_nulls().n_unique() < 0.95 * each.text.count() for each in pair):
            yield from [_keys(pair, "shared_groups")] if data.cluster is None else []
            continue
        found, most = _keys(pair, "shared_ids"), 0.5 if pair[1].is_numeric else 0.99
        if np.count_nonzero(found.partner >= 0) < most * min(each.text.count() for each in pair):
            yield found
        else:
            numbering.append(name)
    if numbering:
        message = (
            f"Taken to number each file's rows, since one file has most of the other's values: {listing(numbering)}. "
            "--id compares such a column all the same."
        )
        report.findings.append(Finding(code="columns-left-out", severity="info", message=message))


def _values(pair: Pair, kind: kinds.Kind) -> Array:
    if kind in ("number", "time"):
        return np.concatenate([kinds.instants(each) for each in pair])
    return kinds.vectors(pair) if kind == "embedding" else factor(kinds.texts(pair))[0]


def _marks_split(values: Array, known: int) -> bool:
    """A column such as split = train or test would hide every copy."""
    if values.ndim > 1 or len(np.unique(values[:_BASE_ROWS])) > 10:
        return False
    return len(np.unique(values)) <= 10 < len(values) / 2 and not np.isin(values[known:], values[:known]).any()


def _is_fine(values: Array) -> bool:
    return values.ndim > 1 or len(np.unique(values[:_BASE_ROWS])) > min(len(values) / 4, 200)


def _partners(codes: Ints, known: int) -> Ints:
    first = np.full(int(codes.max()) + 1, -1)
    first[codes[:known][::-1]] = np.arange(known)[::-1]
    return first[codes[known:]]


def _exact(values: dict[str, Array], distinctive: bool, known: int) -> Matches:
    """Rows of a few coarse columns repeat by chance, and are then held against the training set's own repeats."""
    size = len(next(iter(values.values())))
    rows, chance = np.zeros(size, dtype=np.int64), float(known * (size - known))
    for each in values.values():
        if each.ndim > 1:
            each = np.nan_to_num(each)
        _, codes, counts = np.unique(each, return_inverse=True, return_counts=True, axis=0 if each.ndim > 1 else None)
        rows = np.unique(rows * len(counts) + codes.ravel(), return_inverse=True)[1]
        chance *= dot(counts, counts - 1) / (size * (size - 1))
    repeated = np.bincount(rows[:known])[rows[:known]] > 1
    natural = None if chance < 1e-3 or distinctive else repeated
    words = f"equal a training row in {listing(values, 3) if len(values) <= 3 else f'all {len(values):,} columns'}"
    return Matches("shared_rows", "rows", words, _partners(rows, known), natural)


def _near_texts(name: str, pair: Pair, similarity: float) -> Matches | None:
    from rapidfuzz import fuzz, process

    known = len(pair[0].raw)
    tidy = by_word(kinds.texts(pair).fill_null("").str.head(_CHARACTERS)).list.join(" ")
    # Each distinct training text once, and then every test text.
    rows = np.flatnonzero(
        (tidy != "").to_numpy() & (tidy.is_first_distinct().to_numpy() | (np.arange(len(tidy)) >= known))
    )
    trained, texts = int(np.searchsorted(rows, known)), tidy.gather(rows)
    if trained in (0, len(rows)):
        return None
    words = texts.str.split(" ")
    first, second = neighbours.candidates(
        factor(words.explode())[0], words.list.len().to_numpy().astype(np.intp), trained
    )
    wanted = (first >= trained) | (first % (trained // _BASE_ROWS + 1) == 0)
    first, second, partner = first[wanted], second[wanted], np.full(len(rows), -1)
    for at in range(0, len(first), 100_000):
        ours, theirs = first[at : at + 100_000], second[at : at + 100_000]
        lists = texts.gather(ours).to_list(), texts.gather(theirs).to_list()
        alike = process.cpdist(*lists, scorer=fuzz.ratio, score_cutoff=100 * similarity) > 0
        partner[ours[alike]] = rows[theirs[alike]]
    found = np.full(len(tidy) - known, -1)
    found[rows[trained:] - known] = partner[trained:]
    natural = partner[: trained : trained // _BASE_ROWS + 1] >= 0
    said = f"nearly copy a training row's text in {quote(name)}"
    templated = bool(natural.mean() >= _TEMPLATED)
    return Matches("near_duplicates", name, said, found, natural if templated else None, templated)


def _near_numbers(values: Floats, known: int, seed: int) -> Matches | None:
    """Rows that lie far closer to one training row than to any other, as a rounded or jittered copy does."""
    if values.shape[1] < 3:
        return None
    present = ~np.isnan(values)
    values = np.where(present, values - np.nansum(values, axis=0) / np.maximum(present.sum(axis=0), 1), 0.0)
    values /= np.maximum(values.std(axis=0), 1e-300)
    if values.shape[1] > _DIMENSIONS:
        values = values @ np.random.default_rng(seed).standard_normal((values.shape[1], _DIMENSIONS))
    trained, rows = np.unique(values[:known], axis=0, return_index=True)
    if len(trained) < 20:
        return None
    partner = neighbours.near_copies(trained, values[known:])
    natural = neighbours.near_copies(trained, trained[:: len(trained) // _BASE_ROWS + 1], own=True) >= 0
    words = "nearly copy a training row's numbers"
    chance = natural if natural.mean() < _MOST_NEAR_BY_CHANCE else None
    return Matches("near_duplicates", "numbers", words, np.where(partner >= 0, rows[partner], -1), chance)


def order_in_time(data: TestSet, time: Column, train: Table, report: Report) -> None:
    theirs = train.column(time.name, "--time")
    tested, trained = kinds.instants(time), kinds.instants(theirs)
    if time.is_numeric != theirs.is_numeric or np.isnan(trained).all():
        raise theirs.error(None, f"it must hold {'numbers' if time.is_numeric else 'dates'}, as in the test set.")
    newest = float(np.nanmax(trained))
    older = tested < newest
    share = Items(len(older), data.weight, data.cluster).share(older.astype(np.float64)).uncertainty
    report.add(share, "older_than_training", time.name, len(older))
    if undated := int(np.isnan(trained).sum()):
        report.skip("time", f"{count(undated, 'training row')} with no {quote(time.name)} could not be checked.")
    if not older.any():
        report.conclude("time", True, "No test row is older than a training row.")
        return
    message = (
        f"{int(older.sum()):,} of {count(len(older), 'test row')} ({_rates(older, data)}) are older than the newest "
        f"training row ({_moment(newest, time.is_numeric)}), so the model has seen their future."
    )
    advice = "Split by time: train on the past, and test on what came after."
    report.findings.append(
        Finding(code="time-leak", severity="warn", message=message, advice=advice, subject=time.name)
    )
    report.conclude("time", False, "Test rows are older than training rows.")


def _moment(value: float, numeric: bool) -> str:
    if numeric:
        return f"{value:.12g}"
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)
    return f"{moment:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
