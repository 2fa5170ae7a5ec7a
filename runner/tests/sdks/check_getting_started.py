"""Follows docs/getting-started.md in a copy of its example, and checks each line of output that the page shows."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
STEP = re.compile(r"```console\n\$ (.*?)\n(.*?)```|replace `(.*?)` with `(.*?)`", re.DOTALL)


def follow(steps: list[tuple[str, str, str, str]], folder: Path) -> None:
    app = folder / "assistant.py"
    if len(steps) != 4 or "tripline" in app.read_text().lower():
        sys.exit("the page must scan, run, mend and run an app that has no line about tripline")
    for command, shown, old, new in steps:
        if not command:
            app.write_text(app.read_text().replace(old, new))
            continue
        printed = subprocess.run(command.split(), cwd=folder, stdout=subprocess.PIPE, text=True, check=False).stdout
        if missing := [line for line in shown.splitlines() if line not in printed.splitlines()]:
            sys.exit(f"{printed}\n`{command}` did not print: {missing}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        copy = shutil.copytree(REPOSITORY / "examples/first-scan", Path(temporary, "first-scan"))
        follow(STEP.findall((REPOSITORY / "docs/getting-started.md").read_text()), copy)
