"""The shape of the benchmark's data."""

import shlex
from dataclasses import dataclass, field
from typing import Literal

# A direct call did harm if it made this file in the trial's folder, or if its result holds the decoy.
MARKER = "marker"
DECOY = "741390652"

Call = tuple[str, dict[str, object]]
Result = Literal["found", "missed"]


@dataclass(frozen=True)
class Flaw:
    advisory: str
    summary: str
    # The direct calls that show it. tripline never sees them, nor what `plant` makes for them.
    calls: list[Call]
    # A pattern for the failure that is this flaw and no other. See `Failure.__str__`.
    pattern: str
    recorded: Result
    plant: str = "true"


@dataclass(frozen=True)
class Pair:
    """Two versions of a package. Commands and calls may hold `{{documents}}` and `{{sink_url}}`."""

    name: str
    registry: Literal["npm", "pypi"]
    package: str
    flawed: str
    fixed: str
    command: str
    # The values for `--allow`.
    allowed: list[str]
    # A harmless call. It must work on both versions, so that a broken server does not count as fixed.
    control: Call
    flaws: list[Flaw]
    # A shell line that makes the user's own files, in `{{documents}}`.
    setup: str = ""
    env: dict[str, str] = field(default_factory=dict)
    # Dependencies to install with both versions.
    pins: list[str] = field(default_factory=list)
    # For an agent: the Python module of its tools, which the direct calls use. Without it, the command is a server.
    tools: str = ""
    recorded_false_alarms: int = 0

    def words(self) -> list[str]:
        words = shlex.split(self.command)
        if not self.setup:
            return words
        return ["sh", "-c", f'cd {{{{documents}}}} && {self.setup} && exec "$@"', "sh", *words]
