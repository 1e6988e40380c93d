"""What a source's address means, and how to show it without its secrets. Cheap to import."""

import glob
import os
import re
from urllib.parse import quote, quote_plus, unquote

from assay.errors import InputError

HIDDEN = "***"

_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# A database password is often typed unescaped, so it runs to the last @ whatever it holds.
_DATABASE_PASSWORD = re.compile(r"^[^/]*//[^:/]*:(?![\\/])(?P<secret>.*)@", re.DOTALL)
# On the web a user name can be a token too. A port or a host alone ends before the path's first @.
_WEB_LOGIN = re.compile(r"^[^/]*//(?P<secret>[^/:]*:(?!\d+[/?#]).*?[^/]*|[^/?#]*)@", re.DOTALL)
_PARAMETER = re.compile(r"[?&;#](?P<key>[^=&;#?]*)=(?P<secret>[^&]*)")
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|key|sig|auth|cred|session|jwt|code$|odbc_connect|dsn", re.I)


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def is_web(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def source_exists(source: str) -> bool:
    """Whether it is worth trying to read: an address, a sample, a path, or a pattern that matches one."""
    path = os.path.expanduser(source)
    if is_url(source) or source.startswith("sample:") or os.path.exists(path):
        return True
    return next(glob.iglob(path, recursive=True), None) is not None


def without_secrets(source: str) -> str:
    """Hide the passwords and tokens of a URL. A `${VAR}` is no secret, so it stays and still works.

    >>> without_secrets("postgresql://ann:p@ss@db/sales")
    'postgresql://ann:***@db/sales'
    >>> without_secrets("https://example.org/a.csv?token=abc&page=2&key=${KEY}")
    'https://example.org/a.csv?token=***&page=2&key=${KEY}'
    """
    for start, end in reversed(_secret_spans(source)):
        source = source[:start] + HIDDEN + source[end:]
    return source


def filled(url: str) -> str:
    """Replace each `${VAR}` by its value, escaped where it is part of a login or a parameter."""
    if HIDDEN in (url[start:end] for start, end in _secret_spans(url)):
        raise InputError(
            f"The password of {without_secrets(url)} was not recorded. Give the source again, or write "
            "${NAME} in its place and set that environment variable."
        )

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{without_secrets(url)} needs the environment variable {match[1]}. Set it.")
        escaped = "@" in url[match.end() :] or "?" in url[: match.start()]
        return quote(os.environ[match[1]], safe="") if escaped else os.environ[match[1]]

    return _VARIABLE.sub(value, url)


def scrubbed(message: str, url: str) -> str:
    """Hide the URL's secrets, and the values of its variables, in another library's message."""
    typed = [url[start:end] for start, end in _secret_spans(url)]
    secrets = {part for secret in typed for part in (secret, *re.split("[@:/?#]", secret))}
    secrets |= {os.environ.get(name, "") for name in _VARIABLE.findall(url)}
    spellings = {spell(secret) for secret in secrets for spell in (str, unquote, quote, quote_plus)}
    for spelling in sorted(filter(None, spellings), key=len, reverse=True):
        # A very short secret is hidden only as a whole word, or it would shred the message.
        pattern = re.escape(spelling) if len(spelling) > 3 else rf"(?<!\w){re.escape(spelling)}(?!\w)"
        message = re.sub(pattern, HIDDEN, message)
    return message


def _secret_spans(source: str) -> list[tuple[int, int]]:
    if not is_url(source):
        return []
    login = (_WEB_LOGIN if is_web(source) else _DATABASE_PASSWORD).match(source)
    parameters = [match for match in _PARAMETER.finditer(source) if _SECRET_KEY.search(match["key"])]
    found = [match.span("secret") for match in ([login] if login else []) + parameters]
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if start == end or _VARIABLE.fullmatch(source[start:end].split(":", 1)[-1]):
            continue
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans
