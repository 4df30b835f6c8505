"""spark-submit jobs/monitor.py ARGS runs `sparkml-axnn monitor ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["monitor", *sys.argv[1:]])
