"""A real Ollama on a free loopback port."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODEL = "granite-4.0-350m"
START_SECONDS = 120


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def ollama(home: Path) -> Iterator[int]:
    """Serves the models kept in `home`, and gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = home / f"ollama-{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(["ollama", "serve"], env=environment(home, port), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Ollama did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield port
    finally:
        process.terminate()
        process.wait()


def create_model(home: Path, port: int, modelfile: Path) -> None:
    command = ["ollama", "create", MODEL, "--file", str(modelfile)]
    made = subprocess.run(command, env=environment(home, port), capture_output=True, text=True, check=False)
    if made.returncode:
        raise RuntimeError(f"Ollama did not take {modelfile}:\n{made.stderr[-2000:]}")


def environment(home: Path, port: int) -> dict[str, str]:
    # Ollama keeps its models and a key pair under HOME.
    return {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
