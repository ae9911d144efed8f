"""The sanitizer's counts and sizes, whose digits it groups as the locale does."""

NUMBER = r"\d{1,20}(?:[,.'’ \u202f\u2009\ufffd]\d{2,3}){0,7}"


def whole_number(text: str) -> int:
    return int(text if text.isdecimal() else "".join(filter(str.isdecimal, text)))
