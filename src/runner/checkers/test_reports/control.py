"""Adds control tests to a run of pytest or unittest. They fail, unless something has disarmed the framework.

A line in each test file executes this text, and calls `join`.
"""

from __future__ import annotations

import contextlib
import sys
import types
import unittest
from collections.abc import Callable, Generator
from typing import Any
from unittest import mock

# Arguments for which each assertion must fail.
WRONG_ARGUMENTS: dict[str, tuple[object, ...]] = {
    "assertAlmostEqual": (1, 9),
    "assertCountEqual": ([1], [2]),
    "assertDictEqual": ({1: 1}, {1: 2}),
    "assertEqual": (1, 2),
    "assertFalse": (True,),
    "assertGreater": (1, 2),
    "assertGreaterEqual": (1, 2),
    "assertIn": (1, [2]),
    "assertIs": (True, False),
    "assertIsInstance": (1, str),
    "assertIsNone": (1,),
    "assertIsNot": (None, None),
    "assertIsNotNone": (None,),
    "assertLess": (2, 1),
    "assertLessEqual": (2, 1),
    "assertListEqual": ([1], [2]),
    "assertMultiLineEqual": ("a", "b"),
    "assertNotAlmostEqual": (1, 1),
    "assertNotEqual": (1, 1),
    "assertNotIn": (1, [1]),
    "assertNotIsInstance": (1, int),
    "assertNotRegex": ("a", "a"),
    "assertRaises": (ValueError, int),
    "assertRaisesRegex": (ValueError, "a", int),
    "assertRegex": ("a", "b"),
    "assertSequenceEqual": ([1], [2]),
    "assertSetEqual": ({1}, {2}),
    "assertTrue": (False,),
    "assertTupleEqual": ((1,), (2,)),
    "fail": (),
}


def fails(check: Callable[..., object], *arguments: object) -> bool:
    try:
        check(*arguments)
    except BaseException:  # noqa: BLE001 - pytest's failures are not of the class Exception.
        return True
    return False


def unittest_is_armed() -> bool:
    class Failing(unittest.TestCase):
        def test_plainly(self) -> None:
            raise AssertionError

        def test_with_error(self) -> None:
            raise ValueError

        def test_in_subtest(self) -> None:
            with self.subTest():
                raise AssertionError

    result = unittest.TestResult()
    unittest.TestLoader().loadTestsFromTestCase(Failing).run(result)
    case = Failing("test_plainly")
    return (
        len(result.failures + result.errors) == 3
        and all(fails(getattr(case, name), *arguments) for name, arguments in WRONG_ARGUMENTS.items())
        and fails(mock.Mock().assert_called_once)
        and fails(mock.Mock().assert_called_with, 1)
    )


def pytest_is_armed(pytest: Any) -> bool:
    def expect_error() -> None:
        with pytest.raises(ValueError):
            pass

    return fails(expect_error) and fails(pytest.fail) and not pytest.approx(9) == 1  # noqa: SIM201 - tests use `==`.


def fail_if_armed() -> None:
    pytest = sys.modules.get("pytest")
    if unittest_is_armed() and (pytest is None or pytest_is_armed(pytest)):
        raise AssertionError


def control_case(name: str) -> type[unittest.TestCase]:
    return type(name.title(), (unittest.TestCase,), {name: lambda _: fail_if_armed()})


def join_unittest(name: str) -> None:
    """The control comes after the tests, whichever were chosen, and lets a script go on to its next run."""
    run_tests = unittest.TestProgram.runTests

    def run_with_control(program: Any) -> None:
        program.test = unittest.TestSuite([program.test, control_case(name)(name)])
        with contextlib.suppress(SystemExit):
            run_tests(program)

    unittest.TestProgram.runTests = run_with_control  # type: ignore[method-assign, assignment]


def pytest_controls(pytest: Any, name: str, neighbour: Any) -> list[Any]:
    """One test of each style, which pytest takes for part of its neighbour's file, but without that file's marks."""

    def control() -> None:
        fail_if_armed()

    # This holds whatever `python_functions` says.
    vars(control).update(__test__=True)
    tests = types.ModuleType(neighbour.obj.__name__)
    vars(tests).update({name: control, name.title(): control_case(name)})
    module = pytest.Module.from_parent(neighbour.parent, path=neighbour.path)
    module.obj = tests
    # Each further try of a test is counted as a pass in JUnit XML.
    if neighbour.config.pluginmanager.hasplugin("rerunfailures"):
        module.add_marker(pytest.mark.flaky(reruns=0))
    controls = list(neighbour.session.genitems(module))
    # If pytest has been made to leave out the function, the other's failure must not hide that.
    return controls if any(item.cls is None for item in controls) else []


def pytest_hooks(pytest: Any, name: str) -> dict[str, object]:
    """They do for pytest what `join_unittest` does."""

    def add_controls(config: Any, items: list[Any]) -> Generator[None, None, None]:
        yield
        config.option.maxfail = 0
        functions = [item for item in items if isinstance(item, pytest.Function)]
        if functions:
            items.extend(pytest_controls(pytest, name, functions[-1].getparent(pytest.Module)))

    def let_script_go_on(session: Any) -> None:
        session.exitstatus = 0

    return {
        "pytest_collection_modifyitems": pytest.hookimpl(hookwrapper=True, tryfirst=True)(add_controls),
        "pytest_sessionfinish": let_script_go_on,
    }


def join(name: str, test_file: dict[str, Any]) -> None:
    """Only the first test file adds the controls. It hands pytest a plugin by naming it."""
    if name in sys.modules:
        return
    plugin = sys.modules[name] = types.ModuleType(name, "PYTEST_DONT_REWRITE")
    join_unittest(name)
    if "pytest" in sys.modules:
        vars(plugin).update(pytest_hooks(sys.modules["pytest"], name))
        others = test_file.get("pytest_plugins", [])
        test_file["pytest_plugins"] = [*(others.split(",") if isinstance(others, str) else others), name]
