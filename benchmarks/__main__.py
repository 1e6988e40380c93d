"""Time each estimator beside its peers: `python -m benchmarks [FAMILY...] [--match TEXT]`."""

import argparse
import pkgutil
import sys
from importlib import import_module
from statistics import geometric_mean

from assay.analyses.registry import BASELINE, all_algorithms
from benchmarks import cases
from benchmarks.harness import NotCountedError, blaming, measure

COLUMNS = ["Workload", "assay (s)", "Peers (s)", "x usual", "x fastest", "First call (+s)", "Peak (MB)"]


def print_row(*cells):
    padded = [cell.replace("|", "\\|") for cell in cells] + [""] * (len(COLUMNS) - len(cells))
    print(f"| {' | '.join(padded)} |", flush=True)


def print_timing(row):
    peers = "; ".join(f"{name} {seconds:.3g}" for name, seconds in row.peers.items())
    ratios = f"{row.against_usual:.1f}", f"{row.against_fastest:.1f}" if row.against_fastest else ""
    costs = f"{row.first_extra:.2f}", f"{row.peak_bytes / 1e6:.1f}"
    print_row(row.name, f"{row.ours:.3g}", peers, *ratios, *costs)


def compare(families, match):
    """Print each row as it is measured. Return the timings, the estimators timed and the failures' count."""
    timings, timed, failures = [], set(), 0
    for family in families:
        try:
            with blaming("listing the cases"):
                found = list(import_module(f"benchmarks.cases.{family}").cases())
        except NotCountedError as error:
            print_row(family, "not counted", str(error))
            failures += 1
            continue
        while found:
            case = found.pop(0)  # So that the rows it caches are freed.
            if match not in case.name or not case.peers:
                continue
            try:
                timings.append(measure(case))
            except NotCountedError as error:
                print_row(case.name, "not counted", str(error))
                failures += 1
            else:
                print_timing(timings[-1])
                timed.add(case.estimator)
    return timings, timed, failures


def main():
    families = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=", ".join(families))
    parser.add_argument("--match", default="", help="only the rows whose name holds this text")
    options = parser.parse_args()

    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    timings, timed, failures = compare(options.families or families, options.match)
    if counted := [row for row in timings if row.is_substantial]:
        usual = f"{geometric_mean(row.against_usual for row in counted):.1f} ({len(counted)} rows)"
        tuned = [row.against_fastest for row in counted if row.against_fastest]
        fastest = f"{geometric_mean(tuned):.1f} ({len(tuned)} rows)" if tuned else ""
        print_row("Geometric mean, from 5 ms of work", "", "", usual, fastest)
    untimed = {algorithm.class_name for algorithm in all_algorithms() if algorithm.name != BASELINE} - timed
    if untimed and not options.families and not options.match:
        print(f"\nNo case times: {', '.join(sorted(untimed))}")
    if failures:
        sys.exit(f"Rows not counted: {failures}.")
    if not timings:
        sys.exit("No row matches.")


if __name__ == "__main__":
    main()
