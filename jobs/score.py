"""spark-submit jobs/score.py ARGS runs `sparkml-axnn score ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["score", *sys.argv[1:]])
