"""spark-submit jobs/train.py ARGS runs `sparkml-axnn train ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["train", *sys.argv[1:]])
