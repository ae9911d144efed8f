"""The frames of the sanitizer's device and host stacks, in the forms of every release since CUDA 10."""

import re

from gpudoctor.diagnosis.decoding import clip
from gpudoctor.diagnosis.frames import Frame

HOST_STACK = "Saved host backtrace"
FRAME_LIMIT = 200
LINE_CHARS = 8000


def device_frame(text: str) -> Frame:
    # Up to CUDA 12.2: `0x70 in FILE:LINE:FUNCTION`, or `FILE:LINE:FUNCTION [0x70]`.
    if old := re.fullmatch(r"0x[0-9a-fA-F]+(?: in (.*))?", text):
        return _file_first(old[1] or "")
    if text.endswith(")") and " : 0x" in text:
        # cuda-memcheck repeats the function, with the offset, in parentheses.
        return _file_first(_without_last_group(text))
    if new := re.search(r"[+:]0x[0-9a-fA-F]+(?: in (.+?)(?::(\d{1,9}))?)?$", text):
        return Frame(text[: new.start()], new[1] if new[2] else None, int(new[2]) if new[2] else None)
    return _either_order(re.sub(r" \[0x[0-9a-fA-F]+\]$", "", text))


def _without_last_group(text: str) -> str:
    depth = 0
    for index in range(len(text) - 1, -1, -1):
        depth += {")": 1, "(": -1}.get(text[index], 0)
        if not depth:
            return text[:index].rstrip()
    return text


def _file_first(text: str) -> Frame:
    if found := re.search(r":(\d{1,9}):(?!:)", text):
        return Frame(text[found.end() :], text[: found.start()], int(found[1]))
    return Frame(text)


def _either_order(text: str) -> Frame:
    place, _, line = text.rpartition(":")
    if line.isdecimal() and len(line) < 10 and " in " in f" {place}":
        function, _, file = f" {place}".partition(" in ")
        return Frame(function.strip(), file, int(line))
    return _file_first(text)


def host_frames(text: str) -> list[Frame]:
    frames: list[Frame] = []
    for raw in text.split("\n")[: 2 * FRAME_LIMIT]:
        line = clip(raw.strip(), LINE_CHARS)
        if line.startswith("Host Frame:"):
            frames.append(_host_frame(line[11:]))
        elif line.startswith("in ") and frames:
            frames[-1] = frames[-1]._replace(module=line[3:])
    return frames


def _host_frame(text: str) -> Frame:
    what, *module = re.split(r" ?\[0x[0-9a-fA-F]+\](?: in )?", text, maxsplit=1)
    if legacy := re.fullmatch(r"(\S*[/\\]\S*) \((\S+) \+ 0x\w+\)", what):
        return Frame(legacy[2], module=legacy[1])
    return _either_order(what.strip())._replace(module="".join(module))
