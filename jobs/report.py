"""spark-submit jobs/report.py ARGS runs `sparkml-axnn report ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["report", *sys.argv[1:]])
