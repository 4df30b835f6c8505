"""spark-submit jobs/demo.py ARGS runs `sparkml-axnn demo ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["demo", *sys.argv[1:]])
