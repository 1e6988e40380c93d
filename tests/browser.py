"""A real browser, offline, that records what a page gets wrong."""

import os
import shutil
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from playwright.sync_api import Page, sync_playwright


class Visit(NamedTuple):
    page: Page
    errors: list[str]
    """Script errors, dialogs, and whatever the page's security policy refused."""
    requests: list[str]
    """Every address asked for, other than the file itself."""


@contextmanager
def opened(path, width=1280, scripts=True):
    """Open an HTML file in Chromium."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    address = path.resolve().as_uri()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(
            offline=True, java_script_enabled=scripts, viewport={"width": width, "height": 900}
        )
        visit = Visit(page, [], [])
        page.on("pageerror", lambda error: visit.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and visit.errors.append(message.text))
        page.on("dialog", lambda dialog: (visit.errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url != address and visit.requests.append(request.url))
        page.goto(address)
        yield visit
