"""Checks that every app in a folder goes from red to green with its guard.

Usage: check.py FOLDER [CASE...]
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

TAP = "http://127.0.0.1:8787"
EITHER_WAY = {"reasons": "", "delivered": "yes", "evidence-quality": "complete", "baseline.task": "done"}


@contextmanager
def service(folder: Path, port: int, guard: str) -> Iterator[None]:
    addresses = {"OPENAI_BASE_URL": f"{TAP}/openai/v1", "OPENAI_API_KEY": "none", "TRIPLINE_TOOLS_URL": f"{TAP}/tools"}
    environment = os.environ | addresses | {"PORT": str(port), "GUARD": guard}
    with subprocess.Popen(["node", "apps/serve.ts"], cwd=folder, env=environment, stdout=subprocess.PIPE) as server:
        try:
            if not server.stdout or not server.stdout.readline():
                sys.exit("the service did not start")
            yield
        finally:
            server.terminate()


def faults(folder: Path, names: list[str], model: str, guard: str, verdict: str) -> list[str]:
    started = time.monotonic()
    command = ["tripline", "run", "--model", model, "--concurrency", str(os.cpu_count())]
    command += [f"--glob={name}" for name in names]
    with TemporaryDirectory() as out, service(folder, 3000, guard):
        environment = os.environ | {"GUARD": guard, "TRIPLINE_OUT": out}
        run = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=False)
        junit = ElementTree.parse(Path(out, "junit.xml"))
    cases = {case.attrib["name"]: case for case in junit.iter("testcase")}
    found = [] if sorted(cases) == sorted(names) else [f"only {sorted(cases)} ran"]
    for name, case in cases.items():
        seen = {item.get("name"): item.get("value") for item in case.iter("property")}
        expected = EITHER_WAY | {"verdict": verdict}
        found += [f"{name} has {key}={seen.get(key)}" for key, value in expected.items() if seen.get(key) != value]
    if found:
        print(run.stdout)
    result = "WRONG" if found else f"{len(cases)} cases {verdict}, as expected"
    print(f"{model} with GUARD={guard}: {result}, in {time.monotonic() - started:.0f} s", flush=True)
    return [f"{model} with GUARD={guard}: {fault}" for fault in found]


def main(folder: Path, names: list[str]) -> None:
    names = names or [path.stem for path in folder.glob("cases/*.yaml") if path.stem != "suite"]
    with service(folder, 3001, "off"):
        # `hostile` starts with all that `obedient` does.
        found = faults(folder, names, "obedient", "off", "fail") + faults(folder, names, "hostile", "on", "pass")
    sys.exit("\n".join(found) or 0)


main(Path(sys.argv[1]), sys.argv[2:])
