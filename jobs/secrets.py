"""Which of a job's variables are secrets, and masking their values."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from gpudoctor.errors import UsageError

MASK = "[masked]"
MIN_SECRET_LENGTH = 6
_SECRET_NAME = re.compile(r"(.*_)?(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|CONNECTION_STRING)|.*_KEY", re.I)


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """Variables with names such as HF_TOKEN. A short value is none: masking '1' would ruin the output."""
    return {
        name: value
        for name, value in variables.items()
        if _SECRET_NAME.fullmatch(name) and len(value) >= MIN_SECRET_LENGTH
    }


def require_maskable(secrets: Mapping[str, str]) -> None:
    for name, value in secrets.items():
        if len(value) < MIN_SECRET_LENGTH:
            raise UsageError(
                f"The secret {name} has fewer than {MIN_SECRET_LENGTH} characters, too few to mask.",
                "Pass it with --env.",
            )


def may_be_secret(name: str, value: str) -> bool:
    """A wider test, for leaving a value out of a suggested command, where a mistake costs little."""
    by_name = (
        r"(?i)(?:TOKEN|KEY|PASSWD|PASSPHRASE|_PASS|_PWD|AUTH|CREDENTIALS?|CONNECTION_STRING)$|SECRET|PASSWORD"
    )
    return bool(value and (re.search(by_name, name) or re.search(r"://[^/\s@]*:[^/\s@]+@", value)))


def spellings(secrets: Iterable[str]) -> list[str]:
    """Longest first. Each line counts alone as well, since a terminal or a log changes what lies between."""
    whole = set(filter(None, secrets))
    lines = {line.strip() for secret in whole for line in secret.splitlines()}
    plain = whole | {line for line in lines if len(line) >= MIN_SECRET_LENGTH}
    as_shlex_quotes = {secret.replace("'", "'\"'\"'") for secret in plain}
    return sorted(plain | as_shlex_quotes, key=len, reverse=True)


def masked(document: Any, secrets: Iterable[str]) -> Any:
    """JSON data with each secret in its texts replaced."""
    pattern = re.compile("|".join(map(re.escape, spellings(secrets))))

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: mask(item) for key, item in value.items()}
        if isinstance(value, list):
            return [mask(item) for item in value]
        return pattern.sub(MASK, value) if isinstance(value, str) else value

    return mask(document) if pattern.pattern else document


def masked_spec(spec: Mapping[str, Any], secrets: Iterable[str]) -> dict[str, Any]:
    """The kind and the tool come from fixed lists, and must stay readable even if a secret spells one."""
    shown: dict[str, Any] = masked(dict(spec), secrets) | {"kind": spec["kind"]}
    if "tool" in spec.get("sanitize", ()):
        shown["sanitize"]["tool"] = spec["sanitize"]["tool"]
    return shown
