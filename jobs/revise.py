"""spark-submit jobs/revise.py ARGS runs `sparkml-axnn revise ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["revise", *sys.argv[1:]])
