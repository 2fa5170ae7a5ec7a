"""Runs the jobs of a workflow as GitHub would, with the workflow's and the action's own scripts.

Only GitHub's side is stood in for: checkout, the cache, artifacts and `gh`. A step that is none of these is an error.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

REPOSITORY = "team/shop"
TOKEN = re.compile(r"'[^']*'|&&|\|\||[!=]=|!|always\(\)|[A-Za-z_][\w.-]*")
OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "always()": "True"}

# Lists the artifacts as the action's --jq would, and downloads one.
GH = """#!/usr/bin/env bash
set -euo pipefail
case "$1 $2" in
  "api --method") name=$(printf '%s\\n' "$@" | sed -n 's/^name=//p'); cat "$ARTIFACTS"/*/"$name.tsv" 2>/dev/null || true ;;
  "run download") cp -R "$ARTIFACTS/$3/$7/." "$9" ;;
  *) exit 1 ;;
esac
"""

Context = dict[str, Any]


def evaluate(expression: str, context: Context) -> Any:
    def to_python(found: re.Match[str]) -> str:
        token = found.group()
        if token in OPERATORS or not token[0].isalpha():
            return OPERATORS.get(token, token)
        value: Any = context
        for key in token.split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return repr(value)

    return eval(TOKEN.sub(to_python, " ".join(expression.split())).strip(), {"__builtins__": {}})


def fill(values: dict[str, Any] | None, context: Context) -> dict[str, str]:
    def text(value: Any) -> str:
        return json.dumps(value) if isinstance(value, bool) else str(value)

    def filled(value: Any) -> str:
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: text(evaluate(found[1], context)), text(value), flags=re.DOTALL)

    return {name: filled(value) for name, value in (values or {}).items()}


@dataclass
class Job:
    temp: Path
    is_green: bool = True
    log: str = ""

    @property
    def summary(self) -> str:
        return "".join(path.read_text() for path in sorted(self.temp.glob("summary-*")))


@dataclass
class GitHub:
    checkout: Path
    home: Path
    secrets: dict[str, str]
    # What the runner's machine has in its environment.
    machine: dict[str, str]
    run_id: int = 0
    branch: str = ""
    steps_run: int = field(default=0, init=False)

    def trigger(self, event: str, branch: str, head_repository: str = REPOSITORY) -> dict[str, Job]:
        """Runs each job that this event starts, on the checkout as it stands."""
        self.run_id, self.branch = self.run_id + 1, branch
        workflow = yaml.safe_load((self.checkout / ".github/workflows/injection.yml").read_text())
        # YAML reads the key `on` as true.
        if workflow[True][event] not in (None, {"branches": [branch]}):
            return {}
        github = {
            "event_name": event,
            "repository": REPOSITORY,
            "run_id": self.run_id,
            "run_attempt": 1,
            "event": {"pull_request": {"head": {"repo": {"full_name": head_repository}}}},
        }
        jobs = {}
        for name, keys in workflow["jobs"].items():
            job = Job(self.home / "temp")
            secrets = self.secrets if head_repository == REPOSITORY else {}
            context: Context = {"github": github, "secrets": secrets, "runner": {"temp": str(job.temp)}}
            if evaluate(keys.get("if", "always()"), context):
                job.temp.mkdir(parents=True)
                context["env"] = fill(workflow.get("env"), context) | fill(keys.get("env"), context)
                self.run_steps(job, keys["steps"], context)
                job.temp = job.temp.rename(self.home / f"temp-{self.run_id}-{name}")
                jobs[name] = job
        return jobs

    def run_steps(self, job: Job, steps: list[dict[str, Any]], context: Context) -> None:
        context = context | {"steps": {}}
        for step in steps:
            condition = step.get("if", "'true'")
            if not (job.is_green or "always()" in condition) or not evaluate(condition, context):
                continue
            own = context | {"env": context["env"] | fill(step.get("env"), context)}
            if "run" in step:
                context["steps"][step.get("id")] = {"outputs": self.run_script(job, step, own)}
            else:
                self.use(job, step["uses"], fill(step.get("with"), context), own)

    def run_script(self, job: Job, step: dict[str, Any], context: Context) -> dict[str, str]:
        self.steps_run += 1
        outputs, gh = job.temp / f"outputs-{self.steps_run}", job.temp / "bin/gh"
        outputs.touch()
        gh.parent.mkdir(exist_ok=True)
        gh.write_text(GH)
        gh.chmod(0o755)
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": str(self.checkout),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(self.run_id),
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(job.temp / f"summary-{self.steps_run:04}"),
            "RUNNER_TEMP": str(job.temp),
            "ARTIFACTS": str(self.home / "artifacts"),
            "PATH": f"{gh.parent}{os.pathsep}{self.machine['PATH']}",
        }
        keys = fill({key: step.get(key, ".") for key in ("run", "working-directory")}, context)
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", keys["run"]],
            cwd=self.checkout / keys["working-directory"],
            env=self.machine | runner | context["env"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        job.is_green, job.log = job.is_green and done.returncode == 0, job.log + done.stdout
        return dict(line.split("=", 1) for line in outputs.read_text().splitlines())

    def use(self, job: Job, action: str, inputs: dict[str, str], context: Context) -> None:
        # A branch reads main's cache, and main reads no branch's.
        caches = [self.home / "caches" / branch for branch in (self.branch, "main")]
        match action.split("@")[0]:
            case "actions/checkout":
                subprocess.run(["git", "clean", "--quiet", "-fdx"], cwd=self.checkout, check=True)
            case "actions/cache/restore":
                if found := next((cache for cache in caches if cache.exists()), None):
                    shutil.copytree(found, inputs["path"])
            case "actions/cache/save":
                if Path(inputs["path"]).exists():
                    shutil.copytree(inputs["path"], caches[0], dirs_exist_ok=True)
            case "actions/upload-artifact":
                folder = self.artifact(inputs["name"])
                shutil.copytree(inputs["path"], folder)
                row = ["2030-01-01T00:00:00Z", "false", str(self.run_id), "1", "1", self.branch, "0" * 40]
                folder.with_suffix(".tsv").write_text("\t".join(row) + "\n")
            case local if local.startswith("./"):
                keys = yaml.safe_load((self.checkout / local / "action.yml").read_text())
                if unknown := inputs.keys() - keys["inputs"].keys():
                    sys.exit(f"the action has no input {unknown}")
                defaults = fill({name: given.get("default", "") for name, given in keys["inputs"].items()}, context)
                env = context["env"] | {"GITHUB_ACTION_PATH": str(self.checkout / local)}
                self.run_steps(job, keys["runs"]["steps"], context | {"inputs": defaults | inputs, "env": env})
            case _:
                sys.exit(f"nothing stands in for {action}")

    def artifact(self, name: str) -> Path:
        """Its folder in the latest run."""
        return self.home / "artifacts" / str(self.run_id) / name
