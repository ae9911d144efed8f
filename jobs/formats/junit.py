"""JUnit XML: one test case for each finding, or one for the verdict."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpudoctor.jobs.formats.text import describe, place
from gpudoctor.jobs.result import Result
from gpudoctor.text import printable


def to_junit(result: Result) -> bytes:
    name = _text(f"gpudoctor.{result.kind}")
    suite = Element("testsuite", name=name)
    titles: Counter[str] = Counter()
    for finding in result.findings:
        where = place(*finding.place()) or finding.kernel or finding.message
        title = _text(f"{finding.category}: {where}")
        # Some CI systems keep only one of the cases that share a name, which might be a skipped one.
        titles[title] += 1
        number = f" ({titles[title]})" if titles[title] > 1 else ""
        case = SubElement(suite, "testcase", classname=name, name=title + number)
        if finding.benign and result.verdict != "findings":
            SubElement(case, "skipped").text = _text(describe(finding))
        else:
            failure = SubElement(
                case, "failure", type=_text(finding.category), message=_text(finding.message)
            )
            failure.text = _text(describe(finding))
    if result.verdict != "findings" or not result.findings:
        case = SubElement(suite, "testcase", classname=name, name="verdict")
        # CI shows a skipped test as green, so an inconclusive run is an error.
        if result.verdict != "clean":
            tag = "failure" if result.verdict == "findings" else "error"
            problem = SubElement(case, tag, type=_text(result.reason), message=_text(result.message))
            problem.text = _text(result.next_step or "")
    for attribute, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    suite.set("tests", str(len(suite)))
    suite.set("time", f"{sum(step.duration_s for step in result.steps):.3f}")
    remarks = [result.message, *result.notes, *(f"Not checked: {text}" for text in result.not_checked)]
    SubElement(suite, "system-out").text = _text("\n".join(remarks))
    document = Element("testsuites")
    document.append(suite)
    indent(document)
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + tostring(document, "unicode").encode() + b"\n"


def _text(text: str) -> str:
    """XML cannot hold control characters or the two non-characters, even escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
