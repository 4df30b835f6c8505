"""spark-submit jobs/explain.py ARGS runs `sparkml-axnn explain ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["explain", *sys.argv[1:]])
