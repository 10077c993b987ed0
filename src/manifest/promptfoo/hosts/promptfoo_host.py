"""Runs a promptfoo `python` assertion as a trialrun oracle program.

The arguments are its settings as JSON, and then its code or the path of its file.
"""

import contextlib
import json
import math
import os
import runpy
import sys
import textwrap
from typing import Any


class Unavailable(BaseException):
    """The code needs something that is not here. That is a fault, and not the answer's failure."""


class Context(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise Unavailable(f"trialrun has no context[{key!r}]")


def load(settings: dict[str, Any], source: str) -> Any:
    if "function" in settings:
        sys.path.insert(0, os.path.dirname(os.path.abspath(source)))
        return runpy.run_path(source)[settings["function"] or "get_assert"]
    body = source if "\n" in source else f"return {source}"
    names: dict[str, Any] = {"json": json, "math": math}
    exec("def main(output, context):\n" + textwrap.indent(body, "    "), names)  # noqa: S102 (running it is the job)
    return names["main"]


def verdict(result: Any, threshold: Any) -> dict[str, Any]:
    if isinstance(result, str):
        result = json.loads(result if result.startswith("{") else result.lower())
    if isinstance(result, bool):
        return {"pass": result}
    if isinstance(result, (int, float)) and math.isfinite(result):
        return {"pass": result > 0 if threshold is None else result >= threshold, "score": result}
    fields = result if isinstance(result, dict) else getattr(result, "__dict__", {})
    held = fields.get("pass", fields.get("pass_"))
    if not isinstance(held, bool):
        raise TypeError(f"the code gave {result!r}, and not a boolean, a number or a result")
    score = fields.get("score", float(held))
    return {"pass": held and (threshold is None or score >= threshold), "score": score, "reason": fields.get("reason")}


def grade(settings: dict[str, Any], source: str) -> dict[str, Any]:
    evidence = json.load(sys.stdin)
    context = Context(vars=(evidence.get("data") or {}).get("vars", evidence["input"]))
    if "config" in settings:
        context["config"] = settings["config"]
    check = load(settings, source)
    output = evidence[settings["answer"]]
    if settings.get("parsed"):
        with contextlib.suppress(ValueError):
            output = json.loads(output)
    try:
        result = verdict(check(output, context), settings.get("threshold"))
    except (ImportError, OSError):
        raise
    except Exception as error:  # noqa: BLE001 (promptfoo fails an answer on any error)
        return {"pass": False, "reason": repr(error)}
    return {**result, "pass": bool(result["pass"]) != settings.get("negated", False)}


if __name__ == "__main__":
    # Only the verdict may go to stdout.
    with contextlib.redirect_stdout(sys.stderr):
        graded = grade(json.loads(sys.argv[-2]), sys.argv[-1])
    print(json.dumps(graded))
