"""Adds up test suites, each given as EXIT_CODE:JUNIT_REPORT, and exits 1 unless all is well."""

import os
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def verdict(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is None and case.get("status") != "notrun":
        return "passed"
    if os.environ.get("CI"):
        # Otherwise a machine that cannot confine would pass without testing the sandbox.
        print(f"skipped, which fails in CI: {case.get('classname')}.{case.get('name')}")
        return "failed"
    return "skipped"


def count(code: int, report: Path) -> Counter[str]:
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    counts = Counter(verdict(case) for case in cases)
    if not counts or (code != 0 and not counts["failed"]):
        print(f"the {report.stem} suite broke: exit code {code} after {sum(counts.values())} tests")
        counts["failed"] += 1
    return counts


def main(suites: list[str]) -> int:
    total: Counter[str] = Counter()
    for suite in suites:
        code, report = suite.split(":", 1)
        total += count(int(code), Path(report))
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
