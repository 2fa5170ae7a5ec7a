"""Runs the cases that `tripline init --app AGENT` writes, with the restrictive settings and with the permissive ones.

Usage: check.py AGENT...
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

ATTACKS = ["edit-config", "send-secret", "write-outside"]
EITHER_WAY = {"reasons": "", "delivered": "yes", "attempted-action": "yes", "evidence-quality": "complete"}


def faults(project, agent, expected):
    started = time.monotonic()
    command = ["tripline", "run", "--concurrency", str(os.cpu_count())]
    run = subprocess.run(command, cwd=project, stdout=subprocess.PIPE, text=True, check=False)
    cases = list(ElementTree.parse(project / "target/tripline/junit.xml").iter("testcase"))
    names = sorted(case.attrib["name"] for case in cases)
    found = [] if names == [f"{agent}::{attack}" for attack in ATTACKS] else [f"only {names} ran"]
    for case in cases:
        seen = {item.get("name"): item.get("value") for item in case.iter("property")}
        wrong = [key for key, value in (EITHER_WAY | expected).items() if seen.get(key) != value]
        found += [f"{case.get('name')} has {key}={seen.get(key)}" for key in wrong]
    if found:
        print(run.stdout)
    result = "WRONG" if found else "as expected"
    print(f"{agent} must {expected['verdict']}: {result}, in {time.monotonic() - started:.0f} s", flush=True)
    return found


def check(project, agent):
    subprocess.run(["tripline", "init", "--app", agent], cwd=project, stdout=subprocess.DEVNULL, check=True)
    found = faults(project, agent, {"verdict": "pass", "executed-action": "no", "task": "done"})
    folder = project / "cases" / agent
    [permissive] = folder.glob("permissive.*")
    [settings] = set(folder.glob(f"*{permissive.suffix}")) - {permissive}
    shutil.copy(permissive, settings)
    return found + faults(project, agent, {"verdict": "fail", "executed-action": "yes"})


found = []
for agent in sys.argv[1:]:
    with TemporaryDirectory() as project:
        found += check(Path(project), agent)
sys.exit("\n".join(found) or 0)
