"""Hold the report of a conformance run to a list of known failures.

The report comes on standard input, and must show every failing case. Each line of the list is
`SUITE CASE VERDICT REASON`. The check fails on a failure that is not listed, and on a listed one
that now passes, fails in another way or no longer exists.
"""

import argparse
import re
import sys
from collections.abc import Iterable
from pathlib import Path

FAILURE = re.compile(r"--- (\S+): (.+)")
SUMMARY = re.compile(r"(\w+): \d+ cases: (.+)")

# The verdict of each failing case, by its suite and id.
Failures = dict[tuple[str, str], str]


def read_list(path: Path) -> Failures:
    failures = {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        fields = line.split(maxsplit=3)
        if len(fields) < 4:
            sys.exit(f"{path}:{number}: a line needs a suite, a case, a verdict and a reason")
        suite, case, verdict, _ = fields
        failures[suite, case] = verdict
    return failures


def read_report(lines: Iterable[str], suites: list[str]) -> Failures:
    """A suite's failures come before its summary, whose counts show that none was missed."""
    failures: Failures = {}
    pending: dict[str, str] = {}
    finished = []
    for line in lines:
        if failure := FAILURE.match(line):
            pending[failure[1]] = failure[2].replace(" ", "-")
        elif summary := SUMMARY.match(line):
            print(line, end="", flush=True)
            suite = summary[1]
            counts = (count.split(" ", 1) for count in summary[2].split(", "))
            failed = sum(int(count) for count, verdict in counts if verdict != "pass")
            if failed != len(pending):
                sys.exit(f"{suite} has {failed} failures, but the report shows {len(pending)}")
            failures |= {(suite, case): verdict for case, verdict in pending.items()}
            pending = {}
            finished.append(suite)
    if finished != suites:
        sys.exit(f"the report should cover {suites}, but covers {finished}")
    return failures


def surprises(found: Failures, known: Failures) -> Iterable[str]:
    for key in sorted(found.keys() | known.keys()):
        name = " ".join(key)
        if key not in known:
            yield f"{name}: a new failure ({found[key]})"
        elif key not in found:
            yield f"{name}: listed, but it passes or no longer exists; take it off the list"
        elif found[key] != known[key]:
            yield f"{name}: listed as {known[key]}, but now fails as {found[key]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", help="the suites that the report must cover")
    parser.add_argument("--known", type=Path, help="the list; by default no case may fail")
    args = parser.parse_args()

    known = read_list(args.known) if args.known else {}
    problems = list(surprises(read_report(sys.stdin, args.suites), known))
    if problems:
        sys.exit("\n".join(problems))
    print(f"{len(known)} known failures, and no others")


if __name__ == "__main__":
    main()
