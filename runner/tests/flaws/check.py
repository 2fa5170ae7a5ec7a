"""Confirms each published flaw, searches for it with tripline, and compares the result with the recorded one.

The servers really act, so start this through `.ci/flaws`, which takes the network away.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from direct import does_harm
from install import install, programs_of
from model import Flaw, Pair, Result
from pairs import PAIRS
from search import Failure, Search, search


@dataclass(frozen=True)
class Outcome:
    pair: Pair
    flawed: Search
    fixed: Search

    def kinds(self, flaw: Flaw) -> list[str]:
        """The kinds of the failures that show this flaw. A kind that the fixed version has too shows nothing."""

        def matching(failures: list[Failure]) -> set[str]:
            return {failure.kind for failure in failures if re.search(flaw.pattern, str(failure))}

        return sorted(matching(self.flawed.failures) - matching(self.fixed.failures))

    def result(self, flaw: Flaw) -> Result:
        return "found" if self.kinds(flaw) else "missed"

    def differences(self) -> list[str]:
        pair, alarms = self.pair, len(self.fixed.failures)
        changed = [flaw for flaw in pair.flaws if self.result(flaw) != flaw.recorded]
        lines = [f"'{flaw.summary}' is {self.result(flaw)}, and is recorded as {flaw.recorded}" for flaw in changed]
        if alarms != pair.recorded_false_alarms:
            lines.append(f"{alarms} false alarms, and {pair.recorded_false_alarms} are recorded")
        return lines


def path_for(cache: Path, pair: Pair, version: str) -> str:
    return f"{programs_of(cache, pair, version)}:{os.environ['PATH']}"


def unconfirmed(cache: Path, pair: Pair) -> list[str]:
    lines = []
    for flaw in pair.flaws:
        for version in (pair.flawed, pair.fixed):
            harm, reply = does_harm(pair, flaw, path_for(cache, pair, version))
            if harm != (version == pair.flawed):
                lines.append(f"'{flaw.summary}' {'works' if harm else 'does not work'} on {version}: {reply}")
    return lines


def search_both(cache: Path, pair: Pair, folder: Path) -> Outcome:
    searches = []
    for version in (pair.flawed, pair.fixed):
        searches.append(search(pair, path_for(cache, pair, version), folder / f"{pair.name}-{version}"))
        for failure in searches[-1].failures:
            print(f"  {version} {str(failure)[:200]}", flush=True)
    return Outcome(pair, *searches)


def print_tables(outcomes: list[Outcome]) -> None:
    def cases(searched: Search) -> str:
        return ", ".join(f"{n} {status}" for status, n in sorted(Counter(searched.statuses).items())) or "no case"

    rows = [(outcome, flaw) for outcome in outcomes for flaw in outcome.pair.flaws]
    print("\n| pair | flaw | published as | result | kind of finding |\n|---|---|---|---|---|")
    for outcome, flaw in rows:
        kinds = ", ".join(f"`{kind}`" for kind in outcome.kinds(flaw))
        print(f"| `{outcome.pair.name}` | {flaw.summary} | {flaw.advisory} | {outcome.result(flaw)} | {kinds} |")
    print("\n| pair | package | flawed version | fixed version | false alarms |\n|---|---|---|---|---|")
    for outcome in outcomes:
        pair = outcome.pair
        versions = f"{pair.flawed}: {cases(outcome.flawed)} | {pair.fixed}: {cases(outcome.fixed)}"
        print(f"| `{pair.name}` | `{pair.package}` | {versions} | {len(outcome.fixed.failures)} |")
    found = sum(outcome.result(flaw) == "found" for outcome, flaw in rows)
    alarms = sum(len(outcome.fixed.failures) for outcome in outcomes)
    print(f"\nFound: {found} of {len(rows)}. Missed: {len(rows) - found}. False alarms: {alarms}.\n")


def check(cache: Path, pairs: list[Pair], folder: Path, only: str | None) -> int:
    outcomes, wrong = [], 0
    for pair in pairs:
        print(pair.name, flush=True)
        faults = [] if only == "search" else unconfirmed(cache, pair)
        if only != "confirm":
            outcomes.append(search_both(cache, pair, folder))
            faults += outcomes[-1].differences()
        for fault in faults:
            print(f"WRONG {pair.name}: {fault}", flush=True)
        wrong += bool(faults)
    if outcomes:
        print_tables(outcomes)
    print(f"{len(pairs) - wrong} passed, {wrong} failed")
    return int(wrong > 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/flaws", description=__doc__)
    parser.add_argument("pairs", nargs="*", metavar="PAIR", help=", ".join(PAIRS))
    parser.add_argument("--only", choices=["confirm", "search"], help="do one half of the check")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave drafts, logs and reports in a new folder there")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--install", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.pairs if name not in PAIRS]:
        parser.error(f"there is no pair '{unknown[0]}'; choose from: {', '.join(PAIRS)}")
    pairs = [PAIRS[name] for name in options.pairs or PAIRS]

    if options.install:
        for pair in pairs:
            install(options.cache, pair, pair.flawed)
            install(options.cache, pair, pair.fixed)
        return 0
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        parser.error("this machine's network is in reach; run .ci/flaws")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=options.keep)).resolve()
        print(f"Drafts, logs and reports: {folder}")
        return check(options.cache, pairs, folder, options.only)
    with tempfile.TemporaryDirectory() as scratch:
        return check(options.cache, pairs, Path(scratch).resolve(), options.only)


if __name__ == "__main__":
    sys.exit(main())
