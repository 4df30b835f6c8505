"""python -m benchmarks [NAME ...] prints each benchmark as a Markdown table. Run it on an idle machine."""

import argparse

from benchmarks import contributions, examples, interfaces, loan_auc, network_reasons, nightly, workers
from sparkml_axnn.version import versions


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def main() -> None:
    benchmarks = {
        "contributions": lambda: contributions.run(arguments.depths),
        "nightly": nightly.run_speed,
        "memory": nightly.run_memory,
        "interfaces": interfaces.run,
        "examples": lambda: examples.run(arguments.seeds),
        "loan_auc": lambda: loan_auc.run(arguments.seeds),
        "workers": lambda: workers.run(arguments.seeds),
        "ridge_reasons": lambda: network_reasons.run_ridges(arguments.seeds),
        "ffnn_reasons": lambda: network_reasons.run_ffnn(arguments.seeds),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(benchmarks)}; all by default")
    parser.add_argument("--depths", nargs="+", type=int, default=[3, 4, 6, 8])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    print(versions())
    for name in arguments.names or benchmarks:
        rows = benchmarks[name]()
        print(f"\n## {name}\n")
        for cells in (rows[0], ["---"] * len(rows[0]), *(map(_cell, row.values()) for row in rows)):
            print("|", " | ".join(cells), "|", flush=True)


main()
