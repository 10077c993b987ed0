"""Times trialrun beside its peers: `python3 benches/run.py [WORK…]`. See docs/performance.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import peers
import projects
from measure import REPOSITORY, TRIALRUN, Command, medians, newest_run, trialrun
from soak import full_disk, soak

CORES = len(os.sched_getaffinity(0))
ROUNDS = int(os.environ.get("ROUNDS", "3"))
OFFLINE = "TRIALRUN_BENCH_OFFLINE"


def against(times: dict[str, float], *ours: str) -> Iterator[str]:
    for name, seconds in times.items():
        ratios = (f"{seconds / times[own]:.1f} x {own}" for own in ours if name not in ours)
        yield f"{name:12} {seconds:8.3f} s   " + ", ".join(ratios)


def trials(folder: Path) -> Iterator[str]:
    """1,000 trials of a one-line script in a 1,000-file project"""
    project = projects.evaluation(projects.files(folder / "project", 1000), 1000)
    times = medians(
        ROUNDS,
        namespaces=trialrun(project, 1000),
        landlock=trialrun(project, 1000, confinement="landlock"),
        promptfoo=peers.promptfoo(project, 1000, 2 * CORES),
        inspect=peers.inspect(project, 1000),
        xargs=peers.xargs(project, 1000, CORES),
    )
    return against(times, "namespaces", "landlock")


def one(folder: Path) -> Iterator[str]:
    """One case, start to exit"""
    project = projects.evaluation(folder / "project", 1)
    return against(
        medians(3 * ROUNDS, trialrun=trialrun(project, 1), promptfoo=peers.promptfoo(project, 1, 1)), "trialrun"
    )


def large(folder: Path) -> Iterator[str]:
    """A 100,000-file git project"""
    small, big = (projects.commit(projects.evaluation(projects.files(folder / str(n), n), 4001)) for n in (10, 100_000))
    yield f"first run    {trialrun(big, 1, '--case', 'c0').run():8.3f} s"
    times = medians(
        ROUNDS,
        small_one=trialrun(small, 1, "--case", "c0"),
        small_all=trialrun(small, 4001),
        big_one=trialrun(big, 1, "--case", "c0"),
        big_all=trialrun(big, 4001),
    )
    few, many = ((times[f"{size}_all"] - times[f"{size}_one"]) / 4 for size in ("small", "big"))
    yield f"one more trial: {many:.3f} ms, against {few:.3f} ms with 10 files: {many / few:.2f} x"
    projects.commit(projects.with_inline(big, 1))
    yield from against(
        medians(3 * ROUNDS, git_status=Command(["git", "status"], big), trialrun=trialrun(big, 1)), "git_status"
    )


def check(folder: Path) -> Iterator[str]:
    """`check` on 1,000 suites of 10 cases"""
    project = projects.many_suites(folder / "project", 1000, 10)
    parse = "import glob, tomllib\nfor path in glob.glob('*.toml'): tomllib.load(open(path, 'rb'))"
    times = medians(
        ROUNDS,
        trialrun=Command([TRIALRUN, "check", "--quiet"], project),
        tomllib=Command([sys.executable, "-c", parse], project),
        promptfoo=peers.promptfoo_validate(project, 10_000),
    )
    return against(times, "trialrun")


def waiting(folder: Path) -> Iterator[str]:
    """1,024 trials that wait 2 s, at -j 256; the ideal is preflight and then four waves, 10 s"""
    project = projects.evaluation(folder / "project", 1024, f"sleep 2; {projects.SCRIPT}")
    for confinement in ("namespaces", "landlock"):
        seconds = medians(1, run=trialrun(project, 1024, "-j", "256", confinement=confinement))["run"]
        yield f"{confinement:12} {seconds:8.3f} s   {seconds / 10:.3f} x ideal"


def chat(folder: Path) -> Iterator[str]:
    """1,000 chat calls to a loopback server, 8 in flight"""
    with subprocess.Popen([sys.executable, REPOSITORY / "benches/chat_server.py"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
            runner = f'adapter = "chat"\nmodel = "stand-in"\nurl = "{url}"'
            project = projects.evaluation(folder / "project", 1000, runner=runner, keys='thresholds.pass_rate = ">= 1"')
            times = medians(ROUNDS, trialrun=trialrun(project, 1000), promptfoo=peers.promptfoo(project, 1000, 8, url))
        finally:
            server.kill()
    return against(times, "trialrun")


def memory(folder: Path) -> Iterator[str]:
    """Many trials, and large outputs"""
    loud = 'read -r n; cat padding; echo "got $n"'
    for name, counts, script in (("one line", (1000, 100_000), projects.SCRIPT), ("270 kB", (1000, 2000), loud)):
        for count in counts:
            project = projects.evaluation(folder / f"{name}-{count}", count, script)
            projects.with_rows(project, count, "text.endsWith(data.answer)")
            (project / "padding").write_text("some words\n" * (270_000 // 11))
            seconds, megabytes = trialrun(project, count).seconds_and_megabytes()
            yield f"{count:7,} trials of {name:8} {seconds / count * 1000:6.3f} ms each {megabytes:5.0f} MB"


def growth(folder: Path) -> Iterator[str]:
    """Stored-run commands on 1,000 and 10,000 trials, and `mutate --list` on 200 and 2,000 rules"""
    measured: dict[str, list[tuple[float, float]]] = {}
    for size in (1000, 10_000):
        project = projects.with_rows(projects.evaluation(folder / str(size), size), size, "text == data.answer")
        shards = []
        for shard in ("1/2", "2/2"):
            Command([TRIALRUN, "run", "--shard", shard], project).run()
            shards.append(str(newest_run(project)))
        for command in (["merge", *shards], ["accept"]):
            Command([TRIALRUN, *command], project).run()
        commands = {
            "score": Command([TRIALRUN, "score"], project),
            "compare": Command([TRIALRUN, "compare"], project),
            "report": Command(
                [TRIALRUN, "report", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"], project
            ),
            "merge": Command([TRIALRUN, "merge", *shards], project),
            "mutate --list": Command(
                [TRIALRUN, "mutate", "work", "--list"], projects.skill(folder / f"s{size}", size // 5)
            ),
        }
        for name, timed in commands.items():
            measured.setdefault(name, []).append(min(timed.seconds_and_megabytes() for _ in range(2 * ROUNDS)))
    for name, ((time, room), (more_time, more_room)) in measured.items():
        yield (
            f"{name:14} {time:.3f} to {more_time:.3f} s ({more_time / time:.1f} x), "
            f"{room:.0f} to {more_room:.0f} MB ({more_room / room:.1f} x)"
        )


def gsm8k(folder: Path) -> Iterator[str]:
    """Scoring each of GSM8K's four sets of 1,319 recorded answers"""
    rows = REPOSITORY / "../shared/data/gsm8k/example_model_solutions.jsonl"
    if not rows.exists():
        yield "skipped: ../shared/data is absent"
        return
    for model, right in {
        "6b_finetuning": 286,
        "6b_verification": 515,
        "175b_finetuning": 458,
        "175b_verification": 742,
    }.items():
        seconds = medians(ROUNDS, run=trialrun(projects.recorded(folder / model, rows, model), right))["run"]
        yield f"{model:18} {right} right {seconds:8.3f} s"


TIMINGS: list[Callable[[Path], Iterator[str]]] = [trials, one, large, check, waiting, chat, memory, growth, gsm8k]


def main() -> None:
    works = {work.__name__: work for work in [*TIMINGS, soak, full_disk]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(works)}; by default all but the last two")
    names = parser.parse_args().work or [work.__name__ for work in TIMINGS]
    if unknown := set(names) - set(works):
        parser.error(f"unknown work: {', '.join(unknown)}")
    if OFFLINE not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=REPOSITORY, check=True)
        peers.install()
        # From here on there is no network but loopback.
        unshare = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", [*unshare, *again], {**os.environ, OFFLINE: "1"})
    for name in names:
        print(f"\n{name}: {works[name].__doc__ or ''}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for line in works[name](Path(folder)):
                print(f"  {line}", flush=True)


main()
