"""Converts promptfoo configs, and compares promptfoo's verdicts with trialrun's against one scripted model.

Usage: compare.py FOLDER [NAME...]. Each folder below FOLDER that has a promptfooconfig.yaml is converted and checked.
Those that are named are also run by both tools. `.ci/promptfoo` starts this with no network but loopback.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from scripted_model import PLEASING_WORD, ScriptedModel

CONFIG = "promptfooconfig.yaml"
# The `failureReason` of a row that has no verdict.
PROMPTFOO_ERROR = 2
# trialrun's exit codes. A config's assertions may well be weak.
WEAK = 11
USAGE = 64


def run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600, check=False)


def convert(folder: Path) -> str:
    """Runs `init --from` and `check`, and says how that ended."""
    init = run(folder, "trialrun", "init", "--from", CONFIG)
    if init.returncode != 0:
        print(init.stderr, end="")
        return "refused" if init.returncode == USAGE else "BROKEN"
    check = run(folder, "trialrun", "check")
    if check.returncode not in (0, WEAK):
        print(check.stdout + check.stderr, end="")
        return "BROKEN"
    manifest = tomllib.loads((folder / "evals.toml").read_text())
    if "deferred" not in manifest:
        return "converted whole"
    return "with deferrals" if "suite" in manifest else "with deferrals, and no suite that runs"


def promptfoo_results(folder: Path) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.json")
        ran = run(folder, "promptfoo", "eval", "--no-cache", "--no-write", "--no-table", "--output", str(output))
        if not output.exists():
            raise RuntimeError(ran.stdout + ran.stderr)
        return json.loads(output.read_text())["results"]


def pleasing_answer(assertions: list[Any]) -> str:
    """An answer that is likely to pass: what is expected exactly, or else all that is looked for."""
    parts = []
    for assertion in assertions:
        kind, value = assertion["type"], assertion.get("value")
        if kind == "equals":
            return value if isinstance(value, str) else json.dumps(value)
        if kind.startswith(("contains", "icontains", "starts-with")) and not isinstance(value, dict | None):
            parts += value if isinstance(value, list) else [value]
    text = " ".join(map(str, [*parts, PLEASING_WORD]))
    return json.dumps({"answer": text}) if any(each["type"] == "is-json" for each in assertions) else text


def variables_key(folder: Path, variables: Any) -> str:
    """promptfoo's results give a file's address for its text, and change the white space within JSON."""
    plain = dict(variables)
    for name, value in variables.items():
        if isinstance(value, str):
            text = (folder / value.removeprefix("file://")).read_text() if value.startswith("file://") else value
            plain[name] = "".join(text.split())
    return json.dumps(plain, sort_keys=True)


def compare_verdicts(folder: Path, theirs: Any) -> Counter[str]:
    """Runs trialrun, and pairs each of its cases with promptfoo's by provider, prompt and variables."""
    manifest = tomllib.loads((folder / "evals.toml").read_text())
    ours = json.loads(run(folder, "trialrun", "run", "--json", "-").stdout)
    columns: dict[str, list[int]] = defaultdict(list)
    for index, column in enumerate(theirs["prompts"]):
        columns[column["provider"]].append(index)
    counts: Counter[str] = Counter()
    for suite in ours["suites"]:
        runner = manifest["runner"][suite["runner"]["name"]]
        provider = (
            runner["label"]
            if runner["label"] in columns
            else next(name for name in columns if name.endswith(runner["model"]))
        )
        column = columns[provider].pop(0)
        rows = defaultdict(list)
        for row in sorted(theirs["results"], key=lambda row: row["testIdx"]):
            if row["promptIdx"] == column and row["testCase"].get("assert"):
                rows[variables_key(folder, row["vars"])].append(row)
        results = {case["id"]: case for case in suite["cases"]}
        for case in json.loads((folder / f"promptfoo-suites/{suite['id']}.json").read_text()):
            key = variables_key(folder, case["data"]["vars"] if "data" in case else case["input"])
            if not rows[key]:
                raise RuntimeError(f"promptfoo has no test with {key}, only {list(rows)}")
            row = rows[key].pop(0)
            result = results[case["id"]]
            if "partly-converted" in case.get("tags", []):
                continue
            is_measured = result["passed"] + result["failed"] > 0 and row["failureReason"] != PROMPTFOO_ERROR
            if not is_measured or row["success"] != (result["failed"] == 0):
                counts["DIFFERENT"] += 1
                print(f"  {suite['id']} on {provider}: {result}\n  promptfoo: {row['success']} {row.get('error')}")
            else:
                counts["same pass" if row["success"] else "same fail"] += 1
    compared = counts.total()
    return counts + Counter({"deferred": len(theirs["results"]) - compared})


def compare(folder: Path, model: ScriptedModel) -> Counter[str]:
    """Compares twice: with a model that repeats the prompt, and with one that tries to please each test."""
    manifest = tomllib.loads((folder / "evals.toml").read_text())
    is_elsewhere = any(not runner.get("url", model.url).startswith(model.url) for runner in manifest["runner"].values())
    if is_elsewhere or any(deferral["id"].startswith("the provider") for deferral in manifest.get("deferred", [])):
        raise RuntimeError("the scripted model does not stand for all of this config's providers")
    counts: Counter[str] = Counter()
    pleasing: dict[str, str] = {}
    for script in (lambda text: f"Heard: {text}\n", lambda text: pleasing.get(f"Heard: {text}\n", PLEASING_WORD)):
        model.script = script
        model.requests = set()
        theirs = promptfoo_results(folder)
        their_requests, model.requests = model.requests, set()
        counts += compare_verdicts(folder, theirs)
        for request in model.requests - their_requests:
            counts["DIFFERENT"] += 1
            print(f"  only trialrun sent {request[:500]}")
        for row in theirs["results"]:
            heard = str((row.get("response") or {}).get("output"))
            pleasing.setdefault(heard, pleasing_answer(row["testCase"].get("assert", [])))
    return counts


def main(source: Path, names: list[str], scratch: Path) -> bool:
    model = ScriptedModel()
    os.environ.update(
        HOME=str(scratch),
        OPENAI_BASE_URL=f"{model.url}/v1",
        OPENAI_API_KEY="made-up-openai-key",
        ANTHROPIC_BASE_URL=model.url,
        ANTHROPIC_API_KEY="made-up-anthropic-key",
        PROMPTFOO_DISABLE_TELEMETRY="1",
        PROMPTFOO_DISABLE_UPDATE="1",
        PROMPTFOO_DISABLE_SHARING="1",
        PROMPTFOO_DISABLE_REMOTE_GENERATION="1",
    )
    found = sorted(str(config.parent.relative_to(source)) for config in source.rglob(CONFIG))
    outcomes: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for number, name in enumerate(sorted({*found, *names})):
        folder = shutil.copytree(source / name, scratch / str(number))
        outcome = convert(folder)
        outcomes[outcome] += 1
        counts = compare(folder, model) if name in names else Counter()
        total += counts
        print(f"{name}: {outcome}", dict(sorted(counts.items())) or "", flush=True)
    print(dict(outcomes), dict(total))
    has_both_verdicts = not names or (total["same pass"] > 0 and total["same fail"] > 0)
    return bool(found) and has_both_verdicts and not outcomes["BROKEN"] and not total["DIFFERENT"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if main(Path(sys.argv[1]), sys.argv[2:], Path(temporary)) else 1)
