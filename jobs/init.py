"""spark-submit jobs/init.py ARGS runs `sparkml-axnn init ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["init", *sys.argv[1:]])
