"""Runs the networking API tests of tempest and its Neutron plugin.

    run.py RESULTS PATTERN

Runs the tests whose names match the regular expression PATTERN, and writes one
line of JSON for each to the file RESULTS. The scenario tests, which boot
machines and log in to them, are never loaded.
"""

import importlib
import json
import re
import sys
import unittest
from collections.abc import Iterator
from typing import TextIO
from unittest import mock

PACKAGES = ("tempest.api.network", "neutron_tempest_plugin.api")


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten(test)
        else:
            yield test


def discover() -> Iterator[unittest.TestCase]:
    for package in PACKAGES:
        folder = importlib.import_module(package).__path__[0]
        top = folder.removesuffix(package.replace(".", "/"))
        yield from flatten(unittest.TestLoader().discover(folder, top_level_dir=top))


def name_of(test: unittest.TestCase) -> str:
    """Drops the tags from an id, and turns "setUpClass (CLASS)" into "CLASS.setUpClass"."""
    return re.sub(r"^(\w+) \((.*)\)$", r"\2.\1", re.sub(r"\[.*\]", "", test.id()))


def report(tests: list[unittest.TestCase], result: unittest.TestResult, out: TextIO) -> None:
    skipped = {name_of(test): reason for test, reason in result.skipped}
    failed = {name_of(test): trace for test, trace in result.errors + result.failures}
    for name in map(name_of, tests):
        # A test that its class could not set up shares the outcome of that set-up.
        set_up = name.rpartition(".")[0] + ".setUpClass"
        outcome, detail = "pass", ""
        for kind, details in (("skip", skipped), ("fail", failed)):
            if name in details or set_up in details:
                outcome, detail = kind, details.get(name, details.get(set_up, ""))
        print(json.dumps({"name": name, "outcome": outcome, "detail": detail}), file=out)
    for name, trace in failed.items():
        if name.endswith(".tearDownClass"):
            print(json.dumps({"name": name, "outcome": "fail", "detail": trace}), file=out)


def main(results: str, pattern: str) -> None:
    tests = [test for test in discover() if re.search(pattern, name_of(test))]
    result = unittest.TestResult()
    # Debian's client sleeps ten seconds before it deletes a subnet. The controller
    # needs no such pause, and it would add half an hour to the run.
    with mock.patch("tempest.lib.services.network.subnets_client.time", create=True):
        unittest.TestSuite(tests).run(result)
    with open(results, "w", encoding="utf-8") as out:
        report(tests, result, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
