"""From `agreement`'s options to the ratings that can be compared."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from truegauge._data import filters, sheets
from truegauge._data.column import Column, factor
from truegauge._data.narrowing import sampling_weights
from truegauge._data.ratings import Cells, Labels, in_categories, read_labels, repeats_finding
from truegauge._data.readers import label_studio
from truegauge._data.roles import Roles, open_roles
from truegauge._data.slicing import Where
from truegauge._data.table import fold
from truegauge._errors import InputError, listing, quote
from truegauge._options.raters import Agreement
from truegauge._result import Finding, Record
from truegauge._result.words import count
from truegauge._stats.agreement import Distance, Tally
from truegauge._stats.arrays import Array, Bools, Floats, Ints, compact, whole
from truegauge._stats.linearised import Items, midranks

_MOST_CLASS_NUMBERS = 7
_MOST_SLICES = 200
_KEY = "key"


@dataclass(frozen=True)
class Rated:
    """The ratings of items that have two or more. Those items are numbered from 0."""

    item: Ints
    rater: Ints
    code: Ints
    items: Items
    labels: Labels
    raters: list[str]
    named: bool
    scale: str
    item_name: Callable[[int], str]
    again: tuple[Bools, Items]  # where a rater rated an item again: whether alike, and how those cases are grouped
    findings: list[Finding]
    inputs: list[Record]
    slices: list[tuple[dict[str, str | None], Bools]]  # each with its items
    options: dict[str, Bools]  # where several may be chosen: for each, the codes that have it

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.item, self.code, len(self.labels))

    @property
    def distance(self) -> Distance:
        return "nominal" if self.scale == "nominal" else "ratio" if self.scale == "ratio" else "quadratic"

    @cached_property
    def positions(self) -> Floats:
        """Each code's number, or else its place among the categories."""
        numbers = self.labels.numbers
        return numbers if numbers is not None and (np.diff(numbers) > 0).all() else np.arange(float(len(self.labels)))

    @cached_property
    def points(self) -> Floats:
        """Where Krippendorff's alpha places each code."""
        if self.scale == "ordinal":
            return midranks(np.arange(len(self.labels)), self.tally.weighted_totals(self.items.weight))
        return self.positions if self.labels.numbers is None else self.labels.numbers


def read(options: Agreement) -> Rated:
    roles = _with_defaults(open_roles(options, ["rater", "rating", "id", "cluster", "slice", "weight"]))
    roles = roles.complete(["id", "cluster"], options.missing == "drop")
    roles, weight = _weights(roles, options)
    cells, item_name = _cells(roles, options)
    labels = read_labels(cells.columns, options.categories)
    if options.categories:
        labels = in_categories(labels, options.categories, cells, options.missing == "drop")
    present = np.flatnonzero(labels.codes >= 0)
    if not len(present):
        raise cells.columns[0].error(None, "there are no ratings. Name columns that have some.")
    scale, assumed = _scale(options, labels, cells)
    kept, later, earlier = cells.split_repeats(present)
    every = len(kept) == len(labels.codes)
    sizes = np.bincount(cells.item if every else cells.item[kept])
    alone = int(np.count_nonzero(sizes == 1))
    if alone:
        kept = kept[sizes[cells.item[kept]] > 1]
    item, rater, code = (x if every and not alone else x[kept] for x in (cells.item, cells.rater, labels.codes))
    original, item = (np.arange(len(sizes)), item) if sizes.min() > 1 else compact(item)

    findings = [*roles.findings, *cells.findings, *labels.findings, *assumed, *repeats_finding(len(later))]
    if lacking := alone + (0 if cells.long or not cells.named else roles.table.size - int(np.count_nonzero(sizes))):
        message = f"Left out {count(lacking, 'item')} with fewer than two ratings."
        findings.append(Finding(code="rows-left-out", severity="info", message=message))
    cluster = _clusters(roles, cells)
    if (column := roles.column("weight")) is not None and weight is not None:
        weight = _of_items(column, weight, cells, "has another weight")
    return Rated(
        item,
        rater,
        code,
        Items(len(sizes), weight, cluster).take(original),
        labels,
        cells.raters,
        cells.named,
        scale,
        lambda at: item_name(int(original[at])),
        (labels.codes[earlier] == labels.codes[later], _repeats(cells.item[later], cluster)),
        findings,
        [roles.whole.record()],
        [(where, own[original]) for where, own in _slices(roles, cells)],
        _options(roles, labels),
    )


def _repeats(item: Ints, cluster: Ints | None) -> Items:
    """An item that is hard to rate is so for each rater, so its repeats are not independent."""
    if cluster is not None:
        return Items(len(item), cluster=cluster[item])
    return Items(len(item), cluster=item if len(compact(item)[0]) < len(item) else None)


def _options(roles: Roles, labels: Labels) -> dict[str, Bools]:
    log, rating = roles.table.log, roles.column("rating")
    if log is None or log.format != label_studio.FORMAT or rating is None or labels.names is None:
        return {}
    lead, chosen = f"{rating.name}: ", [f"; {fold(name)}; " for name in labels.names]
    names = [name.removeprefix(lead) for name in roles.table.names if name.startswith(lead)]
    return {name: np.array([f"; {fold(name)}; " in each for each in chosen]) for name in names}


def _is_sheet(roles: Roles, options: Agreement) -> bool:
    if options.key is not None:
        return True
    beside = sheets.key_beside(options.data)
    unguided = not options.rater and options.rating is None and options.id is None
    return bool(roles.table.find(sheets.TASK)) and (
        (beside is not None and beside.is_file()) or (unguided and roles.table.log is None)
    )


def _weights(roles: Roles, options: Agreement) -> tuple[Roles, Floats | None]:
    """Of each row, or of each row that was sampled where they come from a sheet's key."""
    keyed = roles.names["weight"] == [_KEY] and not roles.table.find(_KEY)
    if _is_sheet(roles, options) and (keyed or not roles.names["weight"]):
        tasks = sheets.load_key(options.key, options.data).tasks
        chances = np.array([each.probability for each in tasks])
        if np.ptp(chances) <= 1e-9 * chances.max():
            return replace(roles, names={**roles.names, "weight": []}), None
        if not keyed:
            message = "The sheet's items were drawn with unequal chances, and here each counts once."
            advice = f"For the agreement on all the items that they were drawn from, pass --weight {_KEY}."
            note = Finding(code="unrepresentative-ratings", severity="info", message=message, advice=advice)
            return replace(roles, findings=[*roles.findings, note]), None
        weight = np.zeros(max(each.row for each in tasks))
        weight[[each.row - 1 for each in tasks]] = chances.min() / chances
        return replace(roles, names={**roles.names, "weight": []}), weight
    if kept := filters.complete(roles.columns("weight"), [], options.missing == "drop"):
        roles = roles.keep(*kept)
    if (column := roles.column("weight")) is None:
        return roles, None
    of_rows, left = sampling_weights(column)
    return roles.keep(*left) if left else roles, of_rows


def _with_defaults(roles: Roles) -> Roles:
    """A Label Studio export says where its items, raters and ratings are."""
    log, names = roles.table.log, dict(roles.names)
    if log is None or log.format != label_studio.FORMAT:
        return roles
    if not names["rating"] and len(log.scores) != 1:
        choices = [name for name in roles.table.names if name.startswith(log.scores)]
        found = f"has the questions {listing(choices)}" if choices else "has no choice, rating or taxonomy"
        raise InputError(f"{roles.table.name} {found}. Name one with --rating.")
    defaults = {"rating": [*log.scores], "rater": [label_studio.ANNOTATOR], "id": [label_studio.TASK]}
    return replace(roles, names=names | {role: names[role] or default for role, default in defaults.items()})


def _cells(roles: Roles, options: Agreement) -> tuple[Cells, Callable[[int], str]]:
    raters, rating, ids = roles.columns("rater"), roles.column("rating"), roles.column("id")
    if rating is not None and len(raters) > 1:
        raise InputError("With --rating, --rater names one column: the one that says who gave each rating.")
    if _is_sheet(roles, options):
        key, wide = sheets.load_key(options.key, options.data), len(raters) > 1
        columns = roles.names["rater"] if wide else roles.names["rating"] or [sheets.RATING]
        names = {each.row - 1: each.id or f"row {each.row:,}" for each in key.tasks}
        who = raters[0].name if raters else None
        return sheets.read_sheet(roles.table, key, columns, wide, who), names.__getitem__
    if rating is not None:
        if ids is None:
            raise InputError("A long table needs --id, the column that says which item each rating is of.")
        item, distinct = factor(ids.key)
        return Cells.listed(rating, item, raters[0] if raters else None), lambda at: str(distinct[at])
    if len(raters) < 2:
        raise InputError(
            "Name two raters' columns or more with --rater, or for a long table pass --id, --rater and --rating. "
            f"The columns of {roles.table.name} are {listing(roles.table.names, 30)}."
        )
    if ids is None:
        stored = roles.table.kept
        return Cells.wide(raters), lambda at: f"row {(at if stored is None else stored[at]) + 1:,}"
    item, distinct = factor(ids.key)
    return Cells.wide(raters, item), lambda at: str(distinct[at])


def _clusters(roles: Roles, cells: Cells) -> Ints | None:
    column, by_row = roles.column("cluster"), roles.codes("cluster")
    if column is None or by_row is None:
        return None
    return _of_items(column, by_row, cells, "is in another cluster")


def _of_items(column: Column, by_row: Array, cells: Cells, differs: str) -> Array:
    item = cells.item[: len(by_row)]
    codes = np.zeros(item.max() + 1, dtype=by_row.dtype)
    codes[item] = by_row
    if (split := np.flatnonzero(codes[item] != by_row)).size:
        raise column.error(int(split[0]), f"this item {differs} on another row. Give each item one.")
    return codes


def _slices(roles: Roles, cells: Cells) -> Iterator[tuple[Where, Bools]]:
    slicing = roles.slicing()
    for names, pieces in slicing.named.items():
        if len(pieces) > _MOST_SLICES:
            problem = f"it makes {len(pieces):,} slices; the limit here is {_MOST_SLICES}. Name a coarser column."
            raise roles.table.column(names[0]).error(None, problem)
    of_items = {
        name: replace(each, codes=_of_items(roles.table.column(name), each.codes, cells, "is in another slice"))
        for name, each in slicing.groupings.items()
    }
    return replace(slicing, groupings=of_items).masks()


def _scale(options: Agreement, labels: Labels, cells: Cells) -> tuple[str, list[Finding]]:
    scale: str = options.scale
    numbers, notes = labels.numbers, []
    if scale == "auto":
        few = numbers is None or bool(options.categories) or (len(numbers) <= _MOST_CLASS_NUMBERS and whole(numbers))
        scale = "interval" if not few else "ordinal" if options.weighting else "nominal"
        if len(labels) > 2 and not options.weighting and (numbers is not None or options.categories):
            reading = "classes with no order" if few else "quantities, for which a near miss counts less"
            message = f"The ratings were read as {reading}. If they are not, pass --scale."
            notes.append(Finding(code="assumed-scale", severity="info", message=message))
    if scale == "nominal" and options.weighting:
        raise InputError("--weighting needs ratings with an order. Pass --scale ordinal, or leave it out.")
    if scale != "nominal" and numbers is None and (scale == "ratio" or not options.categories):
        words = [at for at, name in enumerate(labels.names or []) if not name.lstrip("-").replace(".", "").isdigit()]
        cell = int(np.argmax(labels.codes == (words or [0])[0]))
        remedy = "Use numbers." if scale == "ratio" else "List the --categories from lowest to highest, or correct it."
        raise cells.error(cell, f"is not a number, which the {quote(scale)} scale needs. {remedy}")
    if scale == "ratio" and numbers is not None and numbers.min() < 0:
        cell = int(np.argmax(labels.codes == numbers.argmin()))
        raise cells.error(cell, "is negative, and a ratio scale starts at 0. Pass --scale interval.")
    return scale, notes
