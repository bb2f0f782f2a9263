"""The result, as a Markdown table of medians."""

from dataclasses import dataclass
from statistics import median

OURS = "AgentLoop"


@dataclass(frozen=True)
class Goal:
    """A bound on AgentLoop's median divided by the peer's."""

    ratio: float
    at_least: bool = False


@dataclass(frozen=True)
class Row:
    title: str
    samples: dict[str, list[float]]
    peer: str
    goal: Goal | None = None


def render(rows: list[Row]) -> str:
    header = ["Median", OURS, "Peer", "Ratio", "Goal", "Met", "Other peers"]
    lines = [header, ["---"] * len(header), *map(_cells, rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(row: Row) -> list[str]:
    medians = {name: median(samples) for name, samples in row.samples.items()}
    ours, peer = medians.pop(OURS), medians.pop(row.peer)
    ratio = ours / peer
    goal = met = ""
    if row.goal:
        goal = f"{'at least' if row.goal.at_least else 'at most'} {row.goal.ratio:g}"
        met = "yes" if (ratio >= row.goal.ratio if row.goal.at_least else ratio <= row.goal.ratio) else "no"
    others = "; ".join(f"{name} {_number(value)}" for name, value in medians.items())
    return [row.title, _number(ours), f"{row.peer} {_number(peer)}", _number(ratio), goal, met, others]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
