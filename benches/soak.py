"""Long and unkind runs, which must end with the right verdict and leave nothing behind."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import projects
from measure import TRIALRUN, Command, newest_result, require
from projects import SCRIPT

TRIALS = 100_000
MARK = "86399"
# By the input's last digits: a wrong answer, two crashes, a hang with an escaped child, a flood, and a daemon.
UNKIND = f"""read -r n
case $n in
    *01) echo wrong; exit ;;
    *002) exit 3 ;;
    *003) kill -SEGV $$ ;;
    *0004) setsid sleep {MARK} & sleep {MARK} ;;
    *0005) yes ;;
    *006) setsid sleep {MARK} & ;;
esac
echo "got $n"
"""


def expected(number: int) -> tuple[int, int, int]:
    """Passed, failed and faults."""
    if str(number).endswith(("01", "002", "003")):
        return 0, 1, 0
    return (0, 0, 1) if str(number).endswith(("0004", "0005")) else (1, 0, 0)


def leftovers(temp: Path) -> tuple[str, str, list[str]]:
    processes = subprocess.run(
        ["pgrep", "-af", f"sleep {MARK}|^{TRIALRUN}"], check=False, capture_output=True, text=True
    ).stdout
    return processes, Path("/proc/self/mounts").read_text(), sorted(os.listdir(temp) + os.listdir("/dev/shm"))


def soak(folder: Path) -> Iterator[str]:
    """100,000 trials, among them wrong answers, crashes, hangs, floods and daemons"""
    temp = folder / "temp"
    temp.mkdir()
    env = {**os.environ, "TMPDIR": str(temp)}
    for confinement in ("namespaces", "landlock"):
        keys = 'timeout = "5s"\nthresholds = { pass_rate = ">= 0.999" }'
        project = projects.evaluation(folder / confinement, TRIALS, UNKIND, keys=keys)
        before = leftovers(temp)
        # One leaked descriptor in a hundred trials would pass this limit.
        argv = ["prlimit", "--nofile=512", TRIALRUN, "run", "--quiet", "-j", "8", "--confinement", confinement]
        seconds, megabytes = Command(argv, project, env, exit=1).seconds_and_megabytes()
        suite = newest_result(project)["suites"][0]
        for number, case in enumerate(suite["cases"]):
            require((case["id"], case["passed"], case["failed"], case["faults"]), (f"c{number}", *expected(number)))
        require((len(suite["cases"]), suite["faults"]), (TRIALS, {"timeout": 9, "resource": 9}))
        require(leftovers(temp), before)
        Command([TRIALRUN, "score", "--quiet"], project, exit=1).run()
        yield f"{confinement}: {TRIALS:,} unkind trials each got their right outcome, in {seconds:.0f} s and {megabytes:.0f} MB"


def full_disk(folder: Path) -> Iterator[str]:
    """The project, its store and the temp folder share a disk that fills at several points of a run."""
    for confinement in ("namespaces", "landlock"):
        kept = []
        writing = "read -r n; echo $n >n; echo got $(cat n)"
        for kilobytes, script in ((64, writing), (448, writing), (576, writing), (192, SCRIPT), (320, SCRIPT)):
            disk = folder / f"{confinement}-{kilobytes}"
            disk.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "disk", disk], check=True)
            try:
                (disk / "temp").mkdir()
                env = {**os.environ, "TMPDIR": str(disk / "temp")}
                project = projects.evaluation(disk / "project", 600, script)
                before = leftovers(disk / "temp")
                run = [TRIALRUN, "run", "--quiet", "--confinement", confinement]
                Command(run, project, env, exit=2).run()
                require(leftovers(disk / "temp"), before)
                subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
                Command([*run, "--resume"], project, env).run()
                kept.append(600 - newest_result(project)["suites"][0]["launches"])
            finally:
                subprocess.run(["umount", disk], check=True)
        require(min(kept[2:]) > 0, True)
        yield f"{confinement}: each full disk gave exit 2; with room again, --resume passed and kept {kept} trials"
