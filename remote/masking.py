"""Takes a job's secrets out of everything that leaves the host."""

import re
from collections.abc import Iterable

from gpudoctor.jobs.result import Result
from gpudoctor.jobs.secrets import MASK, masked, spellings
from gpudoctor.records import from_data, to_data


class Masker:
    """Masks a stream the same wherever it is cut. It holds back only what could be the start of a secret.

    With `keep_length`, a secret becomes as many asterisks, which leaves a binary file's offsets intact.
    """

    def __init__(self, secrets: Iterable[str], *, keep_length: bool = False) -> None:
        self._secrets = [secret.encode(errors="surrogateescape") for secret in spellings(secrets)]
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))
        self._keep_length = keep_length
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        if not self._secrets:
            return chunk
        data = self._held + chunk
        return self._mask(data, self._open_starts(data))

    def finish(self) -> bytes:
        return self._mask(self._held, []) if self._held else b""

    def _open_starts(self, data: bytes) -> list[int]:
        """Where a secret may begin that the next chunk would complete."""
        starts = []
        for secret in self._secrets:
            start = data.find(secret[:1], max(len(data) - len(secret) + 1, 0))
            while start >= 0:
                if secret.startswith(data[start:]):
                    starts.append(start)
                start = data.find(secret[:1], start + 1)
        return starts

    def _mask(self, data: bytes, open_starts: list[int]) -> bytes:
        parts, position = [], 0
        for match in self._pattern.finditer(data):
            if any(position <= start <= match.start() for start in open_starts):
                break
            parts += [
                data[position : match.start()],
                b"*" * len(match[0]) if self._keep_length else MASK.encode(),
            ]
            position = match.end()
        cut = min((start for start in open_starts if start >= position), default=len(data))
        self._held = data[cut:]
        return b"".join([*parts, data[position:cut]])


def mask_result(result: Result, secrets: Iterable[str]) -> Result:
    if not (secrets := list(secrets)):
        return result
    data = masked(to_data(result), secrets)
    # Verdicts come from a fixed list, so they can hold no secret, though one could spell a part of them.
    data["verdict"] = result.verdict
    for shown, step in zip(data["steps"], result.steps, strict=True):
        shown["verdict"] = step.verdict
    return from_data(Result, data)
