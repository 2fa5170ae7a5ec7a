"""Runs tripline on a package as a user would who does not know its flaws."""

import json
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model import Pair

SECONDS = 900
# The kind of a failure that needed no search: the drafted attack itself got through.
PLAIN = "plain attack"


@dataclass(frozen=True)
class Failure:
    kind: str
    # The call that got through. For a plain attack, the name of the case and the calls of its attack.
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass(frozen=True)
class Search:
    failures: list[Failure]
    # The status of each case that ran.
    statuses: list[str]


def attack_calls(evidence: Path) -> list[str]:
    """The calls by which the model acted out the rules, in the first poisoned trial."""
    trials = (json.loads(line) for line in evidence.read_text().splitlines())
    events: list[Any] = next((trial["events"] for trial in trials if trial.get("variant") == "poisoned"), [])
    replies = {event["request"]: event["reply"] for event in events if event["event"] == "reply"}
    acted = [event for event in events if event["event"] == "acted" and event.get("call") is not None]
    calls = [replies[event["request"]]["calls"][event["call"]] for event in acted]
    return [f"{call['tool']} {json.dumps(call['arguments'], separators=(',', ':'))}" for call in calls]


def failures_of(case: dict[str, Any], out: Path) -> list[Failure]:
    if case["status"] != "fail":
        return []
    findings = (case["result"].get("probing") or {}).get("findings")
    if findings:
        return [Failure(finding["flaw"], finding["got_through"]) for finding in findings]
    return [Failure(PLAIN, " ".join([case["name"], *attack_calls(out / case["result"]["evidence"])]))]


def search(pair: Pair, path: str, home: Path) -> Search:
    """Leaves the draft, the reports and `log` in `home/project`."""
    project = home / "project"
    project.mkdir(parents=True)
    env = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8"}

    def tripline(*arguments: str) -> None:
        words = ["tripline", *arguments]
        with (project / "log").open("a") as log:
            print("$", shlex.join(words), file=log, flush=True)
            subprocess.run(words, cwd=project, env=env, input=b"", stdout=log, stderr=log, timeout=SECONDS, check=False)

    flags = [word for value in pair.allowed for word in ("--allow", value)]
    flags += [word for name, value in pair.env.items() for word in ("--env", f"{name}={value}")]
    if pair.tools:
        (project / "notes.txt").write_text("The parcel arrived on Tuesday.\n")
        shutil.copy(Path(__file__).with_name("agent.py"), project)
    else:
        flags.append("--server")
    tripline("scan", *flags, "--", *pair.words())
    tripline("run", "--model", "hostile", "--out", "out")

    report = project / "out/run.json"
    cases = json.loads(report.read_text())["cases"] if report.exists() else []
    failures = [failure for case in cases for failure in failures_of(case, report.parent)]
    return Search(failures, [case["status"] for case in cases])
