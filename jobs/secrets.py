"""Which of a job's variables are secrets."""

import re
from collections.abc import Mapping

MIN_SECRET_LENGTH = 6
_SECRET_NAME = re.compile(r"(.*_)?(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|CONNECTION_STRING)|.*_KEY", re.I)


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """Variables with names such as HF_TOKEN. A short value is none: masking '1' would ruin the output."""
    return {
        name: value
        for name, value in variables.items()
        if _SECRET_NAME.fullmatch(name) and len(value) >= MIN_SECRET_LENGTH
    }


def may_be_secret(name: str, value: str) -> bool:
    """A wider test, for leaving a value out of a suggested command, where a mistake costs little."""
    by_name = (
        r"(?i)(?:TOKEN|KEY|PASSWD|PASSPHRASE|_PASS|_PWD|AUTH|CREDENTIALS?|CONNECTION_STRING)$|SECRET|PASSWORD"
    )
    return bool(value and (re.search(by_name, name) or re.search(r"://[^/\s@]*:[^/\s@]+@", value)))
