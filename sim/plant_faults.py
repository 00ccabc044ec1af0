"""Checks the checks: each generated mutant of hdl/ must fail a simulation in sim/.

Run it as `python sim/plant_faults.py [TEXT...]`, for all mutants or those whose names hold a TEXT.
It fails if one survives that `equivalent_mutants.toml` does not account for.
"""

import math
import os
import resource
import sys
import tomllib
from collections import Counter
from pathlib import Path

import mutations
import pytest
from _pytest.runner import runtestprotocol
from simulators import SIMULATIONS, rewriting

HERE = Path(__file__).parent
EQUIVALENT = tomllib.loads((HERE / "equivalent_mutants.toml").read_text(encoding="utf-8"))


def passes(item):
    """Every fixture is made anew, so that each simulator starts under the present mutant."""
    return not any(report.failed for report in runtestprotocol(item, log=False))


def in_a_fork(item, number, most_seconds=resource.RLIM_INFINITY):
    """Whether the test passes under that mutant, and its CPU time."""
    if (child := os.fork()) == 0:
        os.environ["MUTANT"] = str(number)
        resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))
        os._exit(0 if passes(item) else 1)
    _, status, usage = os.wait4(child, 0)
    return status == 0, usage.ru_utime + usage.ru_stime


class Trial:
    """A pytest plugin. It runs the tests once as they are, and then for each mutant in a fork."""

    def __init__(self, wanted):
        self._wanted, self._seconds, self._catches = wanted, {}, Counter()
        self._mutants = {}  # in each test's simulators

    def _order(self, number, file):
        """Quick tests go first, and those that caught others in that file. Variants go last."""
        items = [item for item, numbers in self._mutants.items() if number in numbers]
        items.sort(key=lambda item: self._seconds[item] / (0.1 + self._catches[item, file]))
        firsts = {item.originalname: item for item in reversed(items)}.values()
        return sorted(items, key=lambda item: item not in firsts)

    def _catcher(self, number, name):
        file = name.split()[0]
        for item in self._order(number, file):
            # A design that hangs is caught by the limit on its time.
            if not in_a_fork(item, number, math.ceil(2 * self._seconds[item] + 1))[0]:
                self._catches[item, file] += 1
                return item.nodeid
        return None

    def pytest_runtestloop(self, session):
        with mutations.planted(), rewriting(lambda text: text + mutations.SWITCH) as texts:
            for item in session.items:
                texts.clear()
                passes(item)  # which builds its simulators
                if texts:
                    self._mutants[item] = set().union(*map(mutations.numbers_in, texts))
                    is_sound, self._seconds[item] = in_a_fork(item, 0)
                    assert is_sound, f"{item.nodeid} fails without a mutant"
            print(f"The tests take {sum(self._seconds.values()):.0f} s.", flush=True)
            self._judge(session)
        return True

    def _judge(self, session):
        outcomes = Counter()
        for number, name in sorted(mutations.names.items(), key=lambda mutant: mutant[1]):
            if self._wanted and not any(text in name for text in self._wanted):
                continue
            catcher = None if name in EQUIVALENT else self._catcher(number, name)
            outcome = "equivalent" if name in EQUIVALENT else "caught" if catcher else "SURVIVED"
            outcomes[outcome] += 1
            print(f"{outcome:11}{name}  {catcher or ''}", flush=True)
        print(f"{outcomes.total()} mutants: {dict(outcomes)}")
        session.testsfailed = outcomes["SURVIVED"] or not outcomes


if __name__ == "__main__":
    sys.exit(pytest.main(["-q", *SIMULATIONS], plugins=[Trial(sys.argv[1:])]))
