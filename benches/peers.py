"""promptfoo and Inspect, given the same work, unconfined, with telemetry off."""

import json
import os
import subprocess
import sys
from pathlib import Path

from measure import REPOSITORY, Command, require

TOOLS = Path(os.environ.get("TRIALRUN_BENCH_TOOLS", REPOSITORY / "target/tools/peers"))
NPM_PACKAGES = ["node@22", "promptfoo@0.126.0"]
INSPECT = "inspect-ai==0.3.299"

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def script():
    async def solve(state, generate):
        ran = await sandbox().exec(["sh", {target!r}], input=state.input_text)
        state.output = ModelOutput.from_content("script", ran.stdout)
        return state
    return solve

@task
def work():
    samples = [Sample(input=str(n), target=f"got {{n}}") for n in range({cases})]
    return Task(dataset=samples, solver=script(), scorer=match(location="exact"), sandbox="local")
"""


def install() -> None:
    if not (TOOLS / "node_modules/.bin/promptfoo").exists():
        TOOLS.mkdir(parents=True, exist_ok=True)
        # Node first, so that promptfoo's native modules are built for it.
        for package in NPM_PACKAGES:
            subprocess.run(["npm", "install", "--prefix", TOOLS, package], env=environment(None), check=True)
    if not (TOOLS / "venv/bin/inspect").exists():
        subprocess.run([sys.executable, "-m", "venv", TOOLS / "venv"], check=True)
        subprocess.run([TOOLS / "venv/bin/pip", "install", "--quiet", INSPECT], check=True)


def environment(home: Path | None) -> dict[str, str]:
    path = f"{TOOLS}/node_modules/.bin:{TOOLS}/venv/bin:{os.environ['PATH']}"
    quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}
    return {**({"HOME": str(home)} if home else os.environ), **quiet, "PATH": path}


def state_folder(project: Path) -> Path:
    """Beside the project, so that no tool's files change another's work."""
    folder = project.with_name(f"{project.name}-peers")
    folder.mkdir(exist_ok=True)
    return folder


def promptfoo_config(project: Path, cases: int, url: str | None) -> str:
    state = state_folder(project)
    # promptfoo passes the prompt as an argument.
    (state / "target.sh").write_text('echo "got $1"\n')
    chat = {"id": "openai:chat:stand-in", "config": {"apiBaseUrl": url, "apiKey": "none"}}
    tests = [{"vars": {"n": str(n)}, "assert": [{"type": "equals", "value": f"got {n}"}]} for n in range(cases)]
    # promptfoo reads a chat prompt that is valid JSON, as a bare number is, as the list of messages.
    prompt = json.dumps([{"role": "user", "content": "{{n}}"}]) if url else "{{n}}"
    config = {"prompts": [prompt], "providers": [chat if url else "exec: sh target.sh"], "tests": tests}
    (state / f"promptfoo-{cases}.json").write_text(json.dumps(config))
    return str(state / f"promptfoo-{cases}.json")


def promptfoo(project: Path, cases: int, jobs: int, url: str | None = None) -> Command:
    argv = ["promptfoo", "eval", "-c", promptfoo_config(project, cases, url), "-j", str(jobs)]
    return Command(
        [*argv, "--no-cache", "--no-table", "--no-progress-bar"],
        project,
        environment(state_folder(project)),
        verify=lambda said: require(f"{cases:,} passed" in said or said, True),
    )


def promptfoo_validate(project: Path, cases: int) -> Command:
    argv = ["promptfoo", "validate", "-c", promptfoo_config(project, cases, None)]
    return Command(argv, project, environment(state_folder(project)))


def inspect(project: Path, cases: int) -> Command:
    state = state_folder(project)
    (state / "work.py").write_text(INSPECT_TASK.format(target=str(project / "target.sh"), cases=cases))

    def verify(_: str) -> None:
        dump = ["inspect", "log", "dump", "--header-only", str(max((state / "logs").iterdir()))]
        results = json.loads(subprocess.check_output(dump, env=environment(state)))["results"]
        require((results["completed_samples"], results["scores"][0]["metrics"]["accuracy"]["value"]), (cases, 1))

    return Command(
        ["inspect", "eval", "work.py", "--model", "none", "--display", "none"], state, environment(state), 0, verify
    )


def xargs(project: Path, cases: int, jobs: int) -> Command:
    """The floor: it starts the script, and neither confines, scores nor records."""
    script = state_folder(project) / "target.sh"
    script.write_text('echo "got $1"\n')
    argv = ["sh", "-c", f'seq {cases} | xargs -P {jobs} -n 1 sh "$0"', str(script)]
    return Command(argv, project, verify=lambda said: require(said.count("got"), cases))
