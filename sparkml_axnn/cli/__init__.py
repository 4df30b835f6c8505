"""The command line. Commands import what they need when they run, to start quickly."""

import errno
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn

from sparkml_axnn.cli.commands import app
from sparkml_axnn.errors import DISK_FULL, InputError, QualityError


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    log = logging.getLogger("sparkml_axnn")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="sparkml-axnn")
    except (InputError, PermissionError) as error:
        log.error("Error: %s", error)
        sys.exit(2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        log.error("Error: %s", DISK_FULL)
        sys.exit(2)
    except QualityError as error:
        log.error("Failed: %s", error)
        sys.exit(3)
    sys.exit(0)
