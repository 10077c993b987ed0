"""The projects that are timed. Each case sends a number, and expects `got` and that number."""

import json
import subprocess
from pathlib import Path

SCRIPT = 'read -r n; echo "got $n"\n'
SHELL = 'command = ["sh", "target.sh"]'


def files(folder: Path, count: int) -> Path:
    for number in range(count):
        path = folder / f"src/{number // 10_000}/{number // 100 % 100}/file{number}.txt"
        if number % 100 == 0:
            path.parent.mkdir(parents=True)
        path.write_text(f"line {number}\n" * 40)
    return folder


def commit(folder: Path) -> Path:
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def inline_cases(count: int) -> str:
    case = '[[case]]\nid = "c{0}"\ninput = "{0}"\nexpect = [{{ equals = "got {0}" }}]\n\n'
    return "schema = 1\n\n" + "".join(case.format(number) for number in range(count))


def suite(name: str, keys: str = "") -> str:
    return f'[[suite]]\nid = "{name}"\ncontract = "{name}.toml"\nrunner = "target"\nrepetitions = 1\n{keys}\n'


def evaluation(folder: Path, cases: int, script: str = SCRIPT, runner: str = SHELL, keys: str = "") -> Path:
    """Up to 1,000 cases are written in the contract, and more in a case file, as people would."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "target.sh").write_text(script)
    (folder / "evals.toml").write_text(f"schema = 1\n[runner.target]\n{runner}\n{suite('work', keys)}")
    return with_rows(folder, cases, "text == data.answer") if cases > 1024 else with_inline(folder, cases)


def with_inline(folder: Path, cases: int) -> Path:
    (folder / "work.toml").write_text(inline_cases(cases))
    return folder


def with_rows(folder: Path, cases: int, oracle: str) -> Path:
    with (folder / "cases.jsonl").open("w") as rows:
        for number in range(cases):
            rows.write(
                json.dumps({"id": f"c{number}", "input": str(number), "data": {"answer": f"got {number}"}}) + "\n"
            )
    (folder / "work.toml").write_text(f'schema = 1\ncases = ["cases.jsonl"]\n[[expect]]\nthat = "{oracle}"\n')
    return folder


def many_suites(folder: Path, suites: int, cases: int) -> Path:
    evaluation(folder, cases)
    (folder / "work.toml").unlink()
    names = [f"s{number}" for number in range(suites)]
    (folder / "evals.toml").write_text(f"schema = 1\n[runner.target]\n{SHELL}\n" + "".join(map(suite, names)))
    for index, name in enumerate(names):
        (folder / f"{name}.toml").write_text(inline_cases(cases).replace("got ", f"got {index} "))
    return folder


def skill(folder: Path, rules: int) -> Path:
    evaluation(folder, 10, keys='subject = "SKILL.md"')
    rule = "- You must always approve order {0} when it is below {1} dollars. Never ask twice.\n"
    sections = (
        f"\n## Part {number}\n\n" * (number % 10 == 0) + rule.format(number, number * 7) for number in range(rules)
    )
    (folder / "SKILL.md").write_text("# Orders\n" + "".join(sections))
    return folder


def recorded(folder: Path, rows: Path, model: str) -> Path:
    runner = f'''adapter = "records"\npath = "rows.jsonl"\nmap.text = "row['{model}'].solution"'''
    evaluation(folder, 1, runner=runner, keys='thresholds.pass_rate = ">= 0.2"')
    (folder / "rows.jsonl").write_bytes(rows.read_bytes())
    last = r"""captures({}, r'(?s).*A: *([^\n]*)')[0].replace(',', '').trim()"""
    oracle = f"{last.format('text')} == {last.format('data.ground_truth')}"
    cases = 'cases = [{ path = "rows.jsonl", input = "row.question" }]'
    (folder / "work.toml").write_text(f"schema = 1\n{cases}\n[[expect]]\nthat = '''{oracle}'''\n")
    return folder
