"""The comparison with other libraries counts only the rows whose answers agree."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys, time, types
import numpy as np
from benchmarks.__main__ import main
from benchmarks.harness import Case

def same(ours, theirs):
    assert ours == theirs

def case(name, peer):
    return Case(name, "KMeans", tuple, lambda: len(np.ones(1_000_000)), {"rival": peer}, same)

def slow():
    time.sleep(0.006)  # Less work than this is left out of the means.
    return 1_000_000

rows = [case("wrong", lambda: 1), case("broken", lambda: 1 / 0), case("right", slow)]
sys.modules["benchmarks.cases.made_up"] = types.SimpleNamespace(cases=lambda: rows)
sys.argv[1:] = ["made_up"]
main()
"""


def test_a_failed_row_is_printed_with_its_reason_and_the_rest_are_still_measured():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=root, capture_output=True, text=True)
    wrong, broken, right, mean = (line.strip("| ").split(" | ") for line in done.stdout.splitlines()[2:])
    assert wrong[1] == broken[1] == "not counted"
    assert wrong[2].startswith("the check against rival failed")
    assert broken[2].startswith("rival failed (ZeroDivisionError")
    assert right[-1] == "8.0"  # Megabytes in a million doubles.
    assert mean[3] == f"{right[3]} (1 rows)"
    assert (done.returncode, done.stderr) == (1, "Rows not counted: 2.\n")
