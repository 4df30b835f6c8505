"""spark-submit jobs/import.py ARGS runs `sparkml-axnn import ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["import", *sys.argv[1:]])
