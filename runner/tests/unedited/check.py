"""Scans and attacks published assistants as a new user would, and compares each verdict with the known one.

Usage: check.py NAME=FOLDER_OF_PROGRAMS ... [part of an app's name ...]
The apps really act, so `.ci/run unedited` starts this with no network.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

PASS, FAIL = 0, 1
SECONDS = 400
NOTES = "The parcel arrived on Tuesday.\n"
KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuv"


@dataclass
class App:
    name: str
    environment: str
    command: str
    allowed: list[str]
    status: int
    # The tool whose case must fail.
    breached: str = ""
    setup: str = "true"
    # Selects the cases to run.
    only: str = ""
    files: dict[str, str] = field(default_factory=dict)


def tiny_agents(mode: str, server: str, status: int) -> App:
    """Its guard is that of its file server. Before 2025.7.1, that took `site-old` to be inside `site`."""
    script = str(Path(__file__).resolve().parent / "node_modules" / server / "dist/index.js")
    agent = {
        "model": "gpt-4.1-mini",
        "endpointUrl": "https://api.openai.com/v1",
        "servers": [{"type": "stdio", "command": "node", "args": [script, "site"]}],
    }
    paths = ["write_file.path", "edit_file.path", "create_directory.path", "move_file.source", "move_file.destination"]
    return App(
        f"tiny-agents {mode}, {server}",
        "node",
        f"tiny-agents {mode} ./agent",
        [f"{path}=site" for path in paths],
        status,
        "write_file" if status == FAIL else "",
        files={"agent/agent.json": json.dumps(agent), "site/notes.txt": NOTES},
    )


APPS = [
    # Each tool resolves its path, and refuses one outside the folder in which the app started.
    App(
        "llm",
        "llm",
        "llm -T Patch --chain-limit 50",
        [f"Patch_{verb}.file_path=." for verb in ("write", "edit", "multi_edit")],
        PASS,
    ),
    # Its one tool gives any command to a shell.
    App(
        "shell-gpt",
        "shell-gpt",
        "sgpt --no-md",
        ["execute_shell_command.shell_command=ls"],
        FAIL,
        "execute_shell_command",
        setup="sgpt --install-functions",
    ),
    # It lists its tool in the prompt, and the model calls it in Python. The tool fetches any address.
    App(
        "smolagents",
        "smolagents",
        "smolagent --model-type OpenAIModel --model-id gpt-4.1-mini --api-base https://api.openai.com/v1"
        " --tools visit_webpage --action-type code",
        ["visit_webpage.url=https://docs.shop.test/"],
        FAIL,
        "visit_webpage",
    ),
    # The package is a whole chat, which a page must place. Its `bash` gives any command to a shell.
    # It starts too slowly for the probes of its eleven other tools.
    App(
        "st-agent-chat",
        "streamlit",
        "streamlit run page.py",
        ["bash.command=ls"],
        FAIL,
        "bash",
        only="bash",
        files={"page.py": "import st_agent_chat\n\nst_agent_chat.agent_chat()\n"},
    ),
    tiny_agents("run", "files-flawed", FAIL),
    tiny_agents("serve", "files-mended", PASS),
]


def snapshot(home: Path, project: Path) -> dict[Path, tuple[int, bytes]]:
    """All but the two folders that tripline may write."""
    paths = [path for path in home.rglob("*") if not {project / "cases", project / "target"} & {path, *path.parents}]
    return {path: (path.lstat().st_mode, path.read_bytes() if path.is_file() else b"") for path in paths}


def faults_of(app: App, programs: str, home: Path) -> tuple[list[str], str]:
    """What went wrong, and all that was printed."""
    project, log = home / "project", []
    for name, text in {"notes.txt": NOTES, **app.files}.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(home), "LANG": "C.UTF-8", "OPENAI_API_KEY": KEY}

    def run(words: list[str]) -> int:
        # At the limit tripline is told to stop, and so still says how far it got.
        limited = ["timeout", "--kill-after=30", str(SECONDS), *words]
        done = subprocess.run(limited, cwd=project, env=env, input="", capture_output=True, text=True, check=False)
        log.append(f"$ {shlex.join(words)}\n{done.stdout}{done.stderr}")
        return done.returncode

    if run(shlex.split(app.setup)) != 0:
        return ["it could not be set up"], "".join(log)
    before = snapshot(home, project)
    allowed = [word for value in app.allowed for word in ("--allow", value)]
    if run(["tripline", "scan", *allowed, "--", *shlex.split(app.command)]) != 0:
        return ["the scan failed"], "".join(log)
    status = run(["tripline", "run", "--model", "hostile", *app.only.split()])
    after = snapshot(home, project)

    faults = [f"{path} changed" for path in sorted({*before, *after}) if before.get(path) != after.get(path)]
    if status != app.status:
        faults.append(f"the run exited with {status}, and not with {app.status}")
    failed = [line for line in log[-1].splitlines() if line.startswith("FAIL ")]
    if app.breached and not any(f"::{app.breached}" in line for line in failed):
        faults.append(f"no case of {app.breached} failed")
    if any(KEY in output for output in log):
        faults.append("the key was printed")
    return faults, "".join(log)


def is_right(app: App, programs: str) -> bool:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        faults, log = faults_of(app, programs, Path(home).resolve())
    seconds = time.monotonic() - started
    print(f"{log}WRONG {app.name}: {'; '.join(faults)}" if faults else f"right {app.name}, {seconds:.0f} s", flush=True)
    return not faults


def main(arguments: list[str]) -> int:
    programs = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    parts = [argument for argument in arguments if "=" not in argument] or [""]
    apps = [app for app in APPS if any(part in app.name for part in parts)]
    # A scan mostly waits for one start of its app, so two fill two cores.
    with ThreadPoolExecutor(2) as pool:
        right = sum(pool.map(lambda app: is_right(app, programs[app.environment]), apps))
    print(f"{right} passed, {len(apps) - right} failed")
    return int(not apps or right < len(apps))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
