"""Print the table of docs/performance.md: `python -m benchmarks [FAMILY...] [--match TEXT]`."""

import argparse
import pkgutil
from importlib import import_module
from statistics import geometric_mean

from assay.models.registry import ALGORITHMS, BASELINE
from benchmarks import cases
from benchmarks.harness import measure


def main():
    families = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=", ".join(families))
    parser.add_argument("--match", default="", help="only the rows whose name holds this text")
    options = parser.parse_args()

    print("| Workload | assay (s) | Peers (s) | x usual | x fastest |\n|---|---|---|---|---|")
    timings, timed = [], set()
    for family in options.families or families:
        for case in import_module(f"benchmarks.cases.{family}").cases():
            if options.match in case.name:
                row = measure(case)
                peers = "; ".join(f"{name} {seconds:.3g}" for name, seconds in row.peers.items())
                ratios = f"{row.against_usual:.1f} | {row.against_fastest:.1f}"
                print(f"| {row.name} | {row.ours:.3g} | {peers} | {ratios} |", flush=True)
                timings.append(row)
                timed.add(case.estimator)
    usual = geometric_mean(row.against_usual for row in timings)
    fastest = geometric_mean(row.against_fastest for row in timings)
    print(f"| Geometric mean | | | {usual:.1f} | {fastest:.1f} |")
    untimed = {algorithm.class_name for algorithm in ALGORITHMS if algorithm.name != BASELINE} - timed
    if untimed and not options.families and not options.match:
        print(f"\nNo case times: {', '.join(sorted(untimed))}")


main()
