"""spark-submit jobs/verify.py ARGS runs `sparkml-axnn verify ARGS`."""

import sys

from sparkml_axnn.cli import main

main(["verify", *sys.argv[1:]])
