"""python -m benchmarks [NAME ...] prints each benchmark as a Markdown table. Run it on an idle machine."""

import argparse
from importlib import import_module

from sparkml_axnn.version import versions

# Each one's module, function and options. They load on demand, since Horovod's environment has no peers.
BENCHMARKS = {
    "contributions": ("contributions", "run", "depths"),
    "deep_contributions": ("deep_contributions", "run"),
    "forest_training": ("forest_training", "run"),
    "forest_auc": ("forest_auc", "run", "seeds"),
    "tree_diagnostics": ("diagnostics", "run_trees"),
    "axnn_diagnostics": ("diagnostics", "run_axnn"),
    "diagnostics_on_spark": ("diagnostics_on_spark", "run"),
    "grid_search": ("tuning", "run_grid"),
    "hyperband": ("tuning", "run_hyperband"),
    "training": ("scale", "run_training"),
    "mortgages": ("scale", "run_mortgages"),
    "one_loan": ("latency", "run_loans", "cases"),
    "start": ("latency", "run_start"),
    "nightly": ("nightly", "run_speed"),
    "memory": ("nightly", "run_memory"),
    "calls": ("interfaces", "run_calls", "cases", "sizes"),
    "processes": ("interfaces", "run_processes", "cases", "sizes"),
    "jobs": ("jobs", "run", "cases", "rows", "jobs"),
    "examples": ("examples", "run", "models", "seeds"),
    "loan_auc": ("loan_auc", "run", "seeds"),
    "workers": ("workers", "run", "seeds"),
    "ridge_reasons": ("network_reasons", "run_ridges", "seeds"),
    "ffnn_reasons": ("network_reasons", "run_ffnn", "seeds"),
}
_SIZES = ["one", "small", "large"]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--depths", nargs="+", type=int, default=[3, 4, 6, 8])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--cases", nargs="+", default=[], help="as benchmarks/cases.py names them; all by default")
    parser.add_argument("--sizes", nargs="+", default=_SIZES, choices=_SIZES)
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000])
    parser.add_argument("--jobs", nargs="+", default=[], help="all by default")
    parser.add_argument("--models", nargs="+", default=["boosting", "stacking", "ffnn"])
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    print(versions())
    for name in arguments.names or BENCHMARKS:
        module, function, *options = BENCHMARKS[name]
        rows = getattr(import_module(f"benchmarks.{module}"), function)(*(getattr(arguments, each) for each in options))
        print(f"\n## {name}\n")
        for place, row in enumerate(rows):
            for cells in (*([] if place else [row, ["---"] * len(row)]), map(_cell, row.values())):
                print("|", " | ".join(cells), "|", flush=True)


main()
