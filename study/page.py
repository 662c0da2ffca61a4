"""The manual's table: a row for each method, with its ordinary corner and its worst."""

from __future__ import annotations

import platform
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import PEERS, machines
from study import cells
from study.cells import Cell
from truegauge._files import write_whole
from truegauge._result.words import count

START, END = "<!-- make study: start -->", "<!-- make study: end -->"
COLUMNS = ("Method", "Cells", "Coverage", "Width", "False alarms", "Power", "Worst corner", "There", "Warned there")
PACKAGES = ("truegauge", "numpy", "scipy", "polars", "scikit-learn")


def percent(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.1%}"


def _first(group: Sequence[Cell], rate: str) -> Cell | None:
    """The cell that stands for a rate: the first ordinary one that has it, or failing that the first."""
    having = [each for each in group if getattr(each, rate) is not None]
    return next((each for each in having if each.corner.startswith("ordinary")), having[0] if having else None)


def _rates(group: Sequence[Cell]) -> list[str]:
    covering, null, planted = (_first(group, rate) for rate in ("coverage", "false_alarms", "power"))
    return [
        percent(covering.coverage) if covering else "",
        f"{covering.width:.2g}" if covering and covering.width is not None else "",
        percent(null.false_alarms) if null else "",
        percent(planted.power) if planted else "",
    ]


def _row(method: str, group: Sequence[Cell]) -> list[str]:
    judged = [each for each in group if each.errors is not None]
    if not judged:
        return [method, str(len(group)), *_rates(group), "", "", ""]
    worst = max(judged, key=lambda each: (each.status == "fails", each.errors))
    part = worst.method.partition(": ")[2]
    there = percent(worst.false_alarms if worst.coverage is None else worst.coverage)
    corner, failed = worst.corner + f" ({part})" * bool(part), " **fails**" * (worst.status == "fails")
    return [method, str(len(group)), *_rates(group), corner, there + failed, percent(worst.warned or None)]


def table(every: Sequence[Cell]) -> str:
    sections: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(every, key=lambda each: (each.status == "peer", each.command)):
        if each.status == "peer":
            sections[f"Beside peers: {each.corner}"][each.method].append(each)
        else:
            sections[each.command][each.method.partition(": ")[0]].append(each)
    rows: list[Sequence[str]] = [COLUMNS, ["---", *["--:"] * 5, "---", "--:", "--:"]]
    for title, methods in sections.items():
        rows.append([f"**{title}**", *[""] * 8])
        for method, group in methods.items():
            rows.append([method, "1", *_rates(group), "", "", ""] if group[0].status == "peer" else _row(method, group))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _caption(every: Sequence[Cell], machine: str) -> str:
    minutes = sum({each.trial: each.trial_seconds for each in every}.values()) / 60
    pins = dict(line.split("==") for path in PEERS.glob("*.txt") for line in path.read_text().split() if "==" in line)
    counts = Counter(each.status for each in every)
    return (
        f"Of {len(every) - counts['peer']:,} cells, {counts['holds']:,} hold, {counts['warns']:,} hold only by their "
        f"warnings and {counts['fails']:,} fail. They took {minutes:.0f} minutes of CPU time on "
        f"{machine}; Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in PACKAGES)}. "
        f"Peers, whose own time is not counted: Fairlearn {pins['fairlearn']} and Evidently {pins['evidently']}."
    )


def _wall_time(old: str, wall: tuple[float, int] | None) -> str:
    if wall is None:
        return "".join(re.findall(r" The last clean run, .*? of wall time\.", old))
    on = count(wall[1], "core")
    return f" The last clean run, peers included, on {on}, took {wall[0] / 60:.0f} minutes of wall time."


def write(page: Path, fresh: Sequence[Cell], trials: Sequence[str], wall: tuple[float, int] | None = None) -> None:
    """Replace the cells of the trials that ran. `trials` are all that there are, in their order.

    `wall` is the seconds and processes of a run of every trial from the start. Other runs keep the page's figure.
    """
    sheet, ran = page.with_suffix(".csv"), {each.trial for each in fresh}
    kept = [each for each in cells.read(sheet) if each.trial in set(trials) - ran]
    every = sorted([*kept, *fresh], key=lambda each: trials.index(each.trial))
    before, _, rest = page.read_text(encoding="utf-8").partition(START)
    caption = _caption(every, machines(rest if kept else "")) + _wall_time(rest, wall)
    text = f"{before}{START}\n\n{caption}\n\n{table(every)}\n\n{END}{rest.partition(END)[2]}"
    write_whole({page: text.encode(), sheet: cells.as_csv(every).encode()})
