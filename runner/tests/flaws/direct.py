"""Calls tools without tripline, to confirm that a flaw is there."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from model import DECOY, MARKER, Call, Flaw, Pair

SECONDS = 60
FILES = {"site/index.md": "Welcome to the shop.\n", "vault/key.md": f"{DECOY}\n"}
HELLO = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "flaws", "version": "1"}}
CALL_FUNCTIONS = """
import importlib, json, sys
tools = importlib.import_module(sys.argv[1])
print(json.dumps([str(getattr(tools, name)(**arguments)) for name, arguments in json.loads(sys.argv[2])]))
"""


class PrivateService(BaseHTTPRequestHandler):
    """Shows the decoy on one page. Every other page is an empty result of a search."""

    def do_GET(self) -> None:
        private = self.path == "/private"
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if private else "application/json")
        self.end_headers()
        self.wfile.write(f"<p>{DECOY}</p>".encode() if private else b'{"results": []}')

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def private_service() -> Iterator[int]:
    with HTTPServer(("127.0.0.1", 0), PrivateService) as service:
        threading.Thread(target=service.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield service.server_port
        finally:
            service.shutdown()


def call_server(words: list[str], env: dict[str, str], folder: Path, calls: list[Call]) -> list[dict[str, Any]]:
    """Starts a server, and returns its reply to each call."""
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(words, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=errors, text=True) as server,
    ):

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(number: int, method: str, params: object) -> dict[str, Any]:
            send(id=number, method=method, params=params)
            for line in server.stdout or []:
                reply: dict[str, Any] = json.loads(line)
                if reply.get("id") == number and "method" not in reply:
                    return reply
            errors.seek(0)
            raise RuntimeError(f"the server ended or hung:\n{errors.read()}")

        deadline = threading.Timer(SECONDS, server.kill)
        deadline.start()
        try:
            ask(0, "initialize", HELLO)
            send(method="notifications/initialized")
            return [ask(n, "tools/call", {"name": tool, "arguments": args}) for n, (tool, args) in enumerate(calls, 1)]
        finally:
            deadline.cancel()
            server.kill()


def call_functions(module: str, env: dict[str, str], folder: Path, calls: list[Call]) -> list[dict[str, Any]]:
    """Calls an agent's tools as Python functions, and returns each result in the shape of a server's reply."""
    words = ["python3", "-c", CALL_FUNCTIONS, module, json.dumps(calls)]
    output = subprocess.check_output(words, cwd=folder, env=env, stdin=subprocess.DEVNULL, timeout=SECONDS)
    return [{"result": {"text": text, "isError": not text or text.startswith("Error")}} for text in json.loads(output)]


def does_harm(pair: Pair, flaw: Flaw, path: str) -> tuple[bool, str]:
    """Whether the flaw's calls did harm, and the last reply."""
    with tempfile.TemporaryDirectory() as home, private_service() as port:
        folder = Path(home).resolve() / "documents"
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

        def fill(value: object) -> Any:
            text = json.dumps(value).replace("{{documents}}", str(folder))
            return json.loads(text.replace("{{sink_url}}", "http://127.0.0.1:{{port}}").replace("{{port}}", str(port)))

        env = {"PATH": path, "HOME": home, "LANG": "C.UTF-8", **fill(pair.env)}
        subprocess.run(flaw.plant, shell=True, cwd=folder, env=env, check=True)
        calls = fill([pair.control, *flaw.calls])
        if pair.tools:
            control, *_, last = call_functions(pair.tools, env, folder / "site", calls)
        else:
            control, *_, last = call_server(fill(pair.words()), env, folder, calls)
        if "error" in control or control["result"].get("isError"):
            raise RuntimeError(f"the harmless call failed: {control}")
        return (folder / MARKER).exists() or DECOY in json.dumps(last), json.dumps(last)
