"""Timing a command, and checking that it did its work."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
TRIALRUN = str(REPOSITORY / "target/release/trialrun")


@dataclass
class Command:
    argv: Sequence[str]
    folder: Path
    env: Mapping[str, str] | None = None
    exit: int = 0
    # Raises unless the work was really done. It is not timed.
    verify: Callable[[str], None] = field(default=lambda _: None)

    def run(self, prefix: Sequence[str] = ()) -> float:
        began = time.perf_counter()
        ended = subprocess.run(
            [*prefix, *self.argv],
            cwd=self.folder,
            check=False,
            timeout=600,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - began
        if ended.returncode != self.exit:
            raise RuntimeError(f"{self.argv} exited {ended.returncode}:\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}")
        self.verify(ended.stdout)
        return seconds

    def seconds_and_megabytes(self) -> tuple[float, float]:
        """The peak is that of the largest process."""
        with tempfile.NamedTemporaryFile("r") as peak:
            seconds = self.run(["time", "--quiet", "--format=%M", f"--output={peak.name}"])
            return seconds, int(peak.read()) * 1024 / 1e6


def medians(rounds: int, **commands: Command) -> dict[str, float]:
    """After a warm-up the commands take turns, so that a slow spell of the machine falls on all of them."""
    times = [{name: command.run() for name, command in commands.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(each[name] for each in times[1:]) for name in commands}


def require(seen: object, wanted: object) -> None:
    if seen != wanted:
        raise RuntimeError(f"saw {seen!r}, and wanted {wanted!r}")


def newest_run(project: Path) -> Path:
    return max((project / ".trialrun/runs").iterdir())


def newest_result(project: Path) -> Any:
    return json.loads((newest_run(project) / "result.json").read_text())


def trialrun(project: Path, trials: int, *flags: str, confinement: str = "namespaces") -> Command:
    def verify(_: str) -> None:
        result = newest_result(project)
        passed = sum(case["passed"] for suite in result["suites"] for case in suite["cases"])
        require((passed, result["confinement"]), (trials, confinement))

    return Command([TRIALRUN, "run", "--quiet", "--confinement", confinement, *flags], project, verify=verify)
