"""What a profile found: its rows, and the table, choices and timeline that are made of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from io import StringIO
from shutil import get_terminal_size

from ascops._runtime.trace import Launch, Stretch, write_timeline
from ascops.torch import _choices

# A win must outlast noise, and the cold caches that our Python meets in a model.
_LEAST_RATIO, _LEAST_GAIN_US = 1.15, 10
_USUAL_COLUMNS = 100
_DIFFERENT = "THE RESULTS DIFFER"


@dataclass(frozen=True)
class Row:
    """The calls that one module makes with the same arguments. Times are for one call."""

    module: str  # As `named_modules` gives it; "" for the model itself, or outside it.
    operator: str
    shapes: tuple[tuple[int, ...], ...]  # Of its tensor arguments.
    dtype: str
    device: str
    calls: int = 1
    ours_us: float | None = None
    native_us: float | None = None
    ideal_us: float | None = None
    reason: str | None = None  # Why `enable()` does not take it, or None if it does.
    bound: str | None = None  # For an estimate: "HBM", "launch", or the busiest pipe.
    agrees: bool | None = None  # For a timing: whether the two results do.
    call: str | None = field(default=None, repr=False)  # As saved choices name it.
    launches: Sequence[Launch] = field(default=(), repr=False)

    @property
    def wins(self) -> bool:
        """Whether ours was right, and faster by a clear margin."""
        if not (self.agrees and self.ours_us and self.native_us):
            return False
        return self.native_us >= _LEAST_RATIO * self.ours_us + _LEAST_GAIN_US

    @property
    def slowest_us(self) -> float:
        return max(self.ours_us or 0, self.native_us or 0)


def _figure(us: float | None) -> str:
    return "-" if us is None else f"{us:.{1 if us < 100 else 0}f}"


class Report:
    """It is filled in when the block of `profile` ends."""

    def __init__(self, soc: str | None) -> None:
        self.soc = soc
        self.device: str | None = soc
        self.rows: list[Row] = []  # Slowest first, by the time of all their calls.
        self._in_order: list[Row] = []

    def fill(self, device: str | None, calls: Sequence[Row]) -> None:
        """Takes the calls in order. Those that belong in one row are one object."""
        self.device, self._in_order = self.soc or device, [*calls]
        counts, distinct = Counter(map(id, calls)), {id(row): row for row in calls}
        rows = (replace(row, calls=counts[key]) for key, row in distinct.items())
        self.rows = sorted(rows, key=lambda row: -row.calls * row.slowest_us)

    def _total_ms(self, time: Callable[[Row], float | None]) -> str:
        return f"{sum(row.calls * (time(row) or 0) for row in self.rows) / 1000:.2f} ms"

    def _totals(self) -> str:
        total = self._total_ms
        if self.soc:
            return (
                f"ours {total(lambda row: row.ours_us)}, ideal {total(lambda row: row.ideal_us)}, "
                f"taken by default {total(lambda row: 0 if row.reason else row.ours_us)}"
            )
        return (
            f"native {total(lambda row: row.native_us)}, "
            f"default {total(lambda row: row.native_us if row.reason else row.ours_us)}, "
            f"with choices {total(lambda row: row.ours_us if row.wins else row.native_us)}"
        )

    def table(self, rows: int | None = None, width: int | None = None) -> str:
        """The slowest `rows`, or all, and the totals of all. By default it fits the terminal."""
        from rich.console import Console  # Late, like torch: most programs print no report.
        from rich.table import Table

        if not self.rows:
            return "The profile holds no pooling, padding, mean or convolution call."
        width = width or get_terminal_size((_USUAL_COLUMNS, 0)).columns
        table = Table(box=None, pad_edge=False, collapse_padding=True)
        table.add_column("module", overflow="fold")
        # Where room is short, the few long names fold, and not every row.
        table.add_column("operator", overflow="fold", max_width=max(width - 60, 20))
        table.add_column("shape", overflow="fold")
        for title in ("n", "ours", *(("ideal", "bound") if self.soc else ("native",)), "why"):
            table.add_column(title, justify="right", no_wrap=True)
        notes: dict[str, int] = {}
        for row in self.rows[:rows]:
            note = _DIFFERENT if row.agrees is False else row.reason
            other = (_figure(row.ideal_us), row.bound) if self.soc else (_figure(row.native_us),)
            table.add_row(
                *(row.module or "-", row.operator, "x".join(map(str, row.shapes[0])) or "scalar"),
                *(str(row.calls), _figure(row.ours_us), *other),
                note and str(notes.setdefault(note, len(notes) + 1)),
            )
        console = Console(file=StringIO(), width=width, markup=False)
        with console.capture() as captured:
            how = "Estimated for" if self.soc else "Timed on"
            console.print(f"{how} {self.device}, in us for one of n calls", table, sep="\n")
            for note, number in notes.items():
                console.print(f"{number}: {'' if note is _DIFFERENT else 'not taken: '}{note}")
            if wrong := sum(row.agrees is False for row in self.rows):
                console.print(f"{_DIFFERENT} in {wrong} rows")
            console.print(f"Total of {len(self._in_order)} calls: {self._totals()}")
        return "\n".join(line.rstrip() for line in captured.get().splitlines())

    def __str__(self) -> str:
        return self.table()

    def save(self, path: _choices.Source) -> None:
        """Writes the choices for `enable` and `backend`: to take each call that we clearly won."""
        if self.soc:
            raise ValueError(
                f"soc is {self.soc!r}, so no native kernel was timed; to save choices, profile on "
                "the device itself, without soc"
            )
        if self.device is None:
            raise ValueError("the report is empty; save it after a block that runs the model")
        calls = {
            row.call: {
                **{"call": row.call, "take": row.wins},
                **{"ours_us": round(row.ours_us, 1), "native_us": round(row.native_us, 1)},
            }
            for row in self.rows
            if row.ours_us and row.native_us and self.device.startswith(row.device)
        }
        _choices.save(path, self.device, [*calls.values()])

    def export_timeline(self, path: _choices.Source) -> None:
        """Writes the calls end to end, in the Chrome trace format, which Perfetto opens."""
        stretches, now = [], 0.0
        for row in self._in_order:
            stretches += [
                Stretch(title, name, now, length)
                for title, name, length in [
                    ("module", row.module or "-", row.slowest_us),
                    ("operator", row.operator, row.slowest_us),
                    ("ours", row.operator, row.ours_us),
                    ("native", row.operator, row.native_us),
                ]
                if length is not None
            ]
            start, now = now, now + row.slowest_us
            for launch in row.launches:
                stretches.append(Stretch("launch", launch.kernel, start, launch.estimated_us))
                start += launch.estimated_us
        write_timeline(path, f"{self.device}, {'estimated' if self.soc else 'timed'}", stretches)
