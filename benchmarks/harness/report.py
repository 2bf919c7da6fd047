"""What is printed."""

import os
import platform
import statistics
from collections.abc import Iterable
from importlib.metadata import version

from benchmarks.harness import steal
from benchmarks.harness.contenders import PEERS, STEP_PEERS
from benchmarks.harness.scenario import Case, Figures, NotMeasured, Results, Scenario


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def setting(server_version: str) -> None:
    print(
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; Python {platform.python_version()}"
        f", Django {version('django')}, PostgreSQL {server_version} with fsync on, over TCP"
    )
    print(", ".join(f"{peer.title} {version(peer.name)}" for peer in (*PEERS, *STEP_PEERS)))
    print("A layout such as 2x50 means 2 processes of 50 slots each.")


def progress(round: int, case: Case, figures: Figures, stolen: float) -> None:
    shown = ", ".join(f"{number(value)} {unit}" for unit, value in figures.items())
    if stolen > steal.TOLERATED:
        shown += f"  (the host took {stolen:.0%} of the time)"
    print(f"  round {round}  {case.name:<42} {shown}")


def medians(results: Results) -> None:
    print("  Medians (lowest to highest):")
    for case, samples in results.samples.items():
        for row, (unit, values) in enumerate(samples.items()):
            name, median = "" if row else case.name, number(statistics.median(values))
            spread = f" ({number(min(values))} to {number(max(values))})" if values[1:] else ""
            print(f"    {name:<42} {median:>8} {unit}{spread}")


def targets(outcomes: Iterable[tuple[Scenario, Results]]) -> None:
    """Those whose figures were all measured."""
    for scenario, results in outcomes:
        for target in scenario.targets:
            try:
                value = target.figure(results)
            except NotMeasured:
                continue
            verdict = "met" if target.is_met_by(value) else "SHORT"
            bound = f">= {target.at_least}" if target.at_least else f"<= {target.at_most}"
            print(f"  {verdict:<5} {number(value):>6} {bound:<7} {scenario.name}: {target.text}")
