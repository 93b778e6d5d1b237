"""Keeps the secrets that URIs and settings can hold out of whatever is shown or stored."""

import re
from typing import Any

_SECRET_NAME = r"secret|passw|pwd|token|credential|signature|\bsig\b|\bsas\b|(?:\b|_|api|access)key"
# `name:password@`, where a password may hold slashes, but not `host:port/path@`; or `token@`.
_USER = re.compile(r"(?<=://)[^/\s:@]*:(?!\d{4,5}/)\S*@|(?:(?<=http://)|(?<=https://))[^/\s@]+@")
_QUERY_VALUE = re.compile(r"([?&;]([\w.-]+)=)[^&;\s'\"]+")


def redact(text: str) -> str:
    """Hide the user, the password and secret query values of every URI in the text."""
    text = _USER.sub("***@", text)
    return _QUERY_VALUE.sub(lambda hit: f"{hit[1]}***" if _is_secret(hit[2]) else hit[0], text)


def redact_settings(value: Any) -> Any:
    """Redact nested settings. A dotted key, as Spark's are, can name its value as a secret."""
    if isinstance(value, dict):
        return {
            key: "***" if key.startswith("spark.") and _is_secret(key) else redact_settings(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_settings(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _is_secret(name: str) -> bool:
    return re.search(_SECRET_NAME, name, re.IGNORECASE) is not None
