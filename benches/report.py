"""The figures of one run, as Markdown tables and as a chart."""

import statistics
from collections.abc import Sequence
from html import escape

from load import Load

ROW_PX, LABELS_PX, BARS_PX = 28, 290, 400


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _table(head: str, rows: list[list[str]]) -> str:
    rule = "|---" + "|--:" * head.count("|") + "|"
    return "\n".join([f"| {head} |", rule, *(f"| {' | '.join(row)} |" for row in rows)])


class Report:
    def __init__(self) -> None:
        self._loads: list[list[str]] = []
        self._figures: list[list[str]] = []
        self._compared: list[list[str]] = []
        self._bars: dict[str, float] = {}

    def load(
        self,
        name: str,
        load: Load,
        peak_mib: float | None = None,
        start_seconds: float | None = None,
        *,
        charted: bool = False,
    ) -> None:
        start_ms = start_seconds and start_seconds * 1000
        cells = (load.rate, load.p50_ms, load.p99_ms, load.written_kb, peak_mib, start_ms)
        self._loads.append([name, *map(_number, cells)])
        if charted:
            self._bars[name] = load.rate

    def figure(self, name: str, value: float | None, spread: Sequence[float] = ()) -> None:
        """`spread` is the lowest and the highest of the values whose median this is."""
        self._figures.append([name, _number(value), " to ".join(map(_number, spread))])

    def median(self, name: str, values: Sequence[float]) -> None:
        self.figure(name, statistics.median(values), (min(values), max(values)))

    def compared(self, name: str, builds: Sequence[float]) -> None:
        self._compared.append([name, *map(_number, builds), ""][:3])

    def tables(self) -> str:
        tables = {
            "load | a second | p50, ms | p99, ms | KB written | peak MiB | start, ms": self._loads,
            "figure | measured | range": self._figures,
            "one caller | this build | the other build": self._compared,
        }
        return "\n\n".join(_table(head, rows) for head, rows in tables.items() if rows)

    def chart(self) -> str:
        bars = sorted(self._bars.items(), key=lambda bar: -bar[1])
        width, height = LABELS_PX + BARS_PX + 80, ROW_PX * (len(bars) + 2)
        shapes = [
            f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
            '<text x="16" y="26" font-weight="bold">Answers a second, at 64 connections</text>',
        ]
        for row, (name, rate) in enumerate(bars):
            y, length = 44 + row * ROW_PX, round(BARS_PX * rate / bars[0][1])
            fill, label = "#2563eb" if "semel" in name else "#9ca3af", escape(name.replace("`", ""))
            shapes += [
                f'<text x="{LABELS_PX - 10}" y="{y + 14}" text-anchor="end">{label}</text>',
                f'<rect x="{LABELS_PX}" y="{y}" width="{length}" height="20" fill="{fill}"/>',
                f'<text x="{LABELS_PX + length + 6}" y="{y + 14}">{_number(rate)}</text>',
            ]
        size, font = f'width="{width}" height="{height}"', 'font-family="sans-serif" font-size="13"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
        return "\n".join([opening, *shapes, "</svg>\n"])
