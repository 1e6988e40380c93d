"""What a source's address means, and how to show it without its secrets. Cheap to import."""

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
_PARAMETER = re.compile(r"[?&#](?:(?P<key>[\w.\[\]-]{1,30})=(?=[^=]))?(?P<secret>[^&]*)")
_HARMLESS_KEY = re.compile(
    r"format|output|raw|dl|download|page|limit|offset|sheet|gid|year|version"
    r"|host|port|user|dbname|sslmode|charset|client_encoding|connect_timeout|application_name|driver|mode|uri",
    re.I,
)
_PLAIN_VALUE = re.compile(r"[\w .+/%-]*")
_TOKEN = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[!-~]{12,}|[A-Za-z]{24,}|[0-9]{12,}|.*[;=].*")
_DATED_WORDS = re.compile(r"(?:(?:[A-Za-z][a-z]*+|[A-Z]{1,5}+)?[0-9]{0,8}+(?:[-_.]|$))+")
_FILE_NAME = re.compile(
    r"(?P<stem>.*?)\.(?:csv|tsv|txt|data?|xlsx?|parquet|jsonl?|arff|dta|sav)(?:\.\w{2,3})?", re.I
)


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def is_web(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def without_secrets(source: str) -> str:
    """Hide the passwords and tokens of a URL. A `${VAR}` is no secret, so it stays and still works.

    >>> without_secrets("postgresql://ann:p@ss@db/sales")
    'postgresql://ann:***@db/sales'
    >>> without_secrets("https://example.org/a.csv?token=abc&page=2&key=${KEY}")
    'https://example.org/a.csv?token=***&page=2&key=${KEY}'
    """
    return _hidden(source, _secret_spans(source))


def recordable(source: str) -> str:
    """What runs, logs and messages keep of a source. Any folder of a web address may be a secret.

    One that uses `${VAR}` has its secrets there, so it keeps its folders and can be read again.

    >>> recordable("https://example.org/swordfish/sales.csv?pw=abc")
    'https://example.org/***/sales.csv?pw=***'
    """
    return _hidden(source, _secret_spans(source, whole_path=not _VARIABLE.search(source)))


def _hidden(source: str, spans: list[tuple[int, int]]) -> str:
    for start, end in reversed(spans):
        source = source[:start] + HIDDEN + source[end:]
    return source


def filled(url: str) -> str:
    """Replace each `${VAR}` by its value, escaped where it is part of a login or a parameter."""
    if any(url[start:end] == HIDDEN for start, end in _secret_spans(url, whole_path=True)):
        raise InputError(
            f"The password or other secret parts of {recordable(url)} were not recorded. Give the source "
            "again, or write ${NAME} in their place and set that environment variable."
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


def _secret_spans(source: str, whole_path: bool = False) -> list[tuple[int, int]]:
    if not is_url(source):
        return []
    login = (_WEB_LOGIN if is_web(source) else _DATABASE_PASSWORD).match(source)
    secrets = [login.span("secret")] if login else []
    secrets += [
        match.span("secret")
        for match in _PARAMETER.finditer(source)
        if not (_HARMLESS_KEY.fullmatch(match["key"] or "") and _PLAIN_VALUE.fullmatch(match["secret"]))
        and (not login or match.start() >= login.end() or match["key"])
        and ("?" in source[: match.start() + 1] or is_web(source))
    ]
    if is_web(source):
        secrets += _path_spans(source, login.end() if login else source.index("//") + 2, whole_path)
    spans: list[tuple[int, int]] = []
    for start, end in sorted(secrets):
        if start == end or _VARIABLE.fullmatch(source[start:end].split(":", 1)[-1]):
            continue
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def _path_spans(url: str, host: int, whole_path: bool) -> list[tuple[int, int]]:
    """The steps of the path that look like tokens or, with `whole_path`, all but a plain file name."""
    end = host + len(re.split("[?#]", url[host:])[0])
    spans = []
    for step in re.compile(r"(?<=/)[^/]+").finditer(url, host + 1, end):
        file = _FILE_NAME.fullmatch(step[0]) if step.end() == end else None
        words = unquote(file["stem"] if file else step[0])
        is_token = (
            _TOKEN.fullmatch(words) and not _DATED_WORDS.fullmatch(words) and not _VARIABLE.search(words)
        )
        if is_token or (whole_path and not file):
            spans.append(step.span())
    return spans
