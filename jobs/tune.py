"""spark-submit jobs/tune.py ARGS runs `sparkml-axnn tune ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["tune", *sys.argv[1:]])
