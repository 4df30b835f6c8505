"""Run each page's shell and Python examples, in a folder of its own, on what `make demo` wrote."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

ROOT = Path(__file__).parent.parent
_RUNNERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-ec"]}


def run_page(page: Path, folder: Path) -> None:
    """A page's Python blocks are one program, and run before its shell blocks. Its YAML is config.yaml."""
    for name in (".venv", "conf", "demo-output", "jobs"):
        (folder / name).symlink_to(ROOT / name)
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    (folder / "config.yaml").write_text("".join(code for language, code in blocks if language == "yaml"))
    for wanted, runner in _RUNNERS.items():
        if program := "".join(code for language, code in blocks if language == wanted and not code.startswith("make ")):
            start, done = perf_counter(), subprocess.run([*runner, program], cwd=folder, capture_output=True, text=True)
            print(f"{page.name}, {wanted}: exit {done.returncode} after {perf_counter() - start:.0f} s", flush=True)
            if done.returncode:
                sys.exit(done.stderr[-3000:])


for page in map(Path, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as scratch:
        run_page(page, Path(scratch))
