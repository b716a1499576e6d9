"""What a kernel tells sidecard. Each event is one packet, so threads and workers can send them too."""

from __future__ import annotations

import json
import os

MESSAGE_CHARACTERS = 2000

channel = -1  # The packet socket.


class UsageError(Exception):
    """Code asked for something that only IPython has. Its one line is the whole report."""


def send(event: str, **fields: object) -> None:
    text = json.dumps({"event": event, **fields}, ensure_ascii=False, separators=(",", ":"))
    if channel >= 0:
        os.write(channel, text.encode("utf-8", "replace"))


def note(text: str) -> None:
    """A line from sidecard itself, in the standard error."""
    os.write(2, f"[sidecard] {text}\n".encode("utf-8", "replace"))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit} more]"


def summarise(error: BaseException) -> str:
    try:
        message = str(error)
    except BaseException:
        message = "<its str() failed>"
    name = type(error).__name__
    return shorten(f"{name}: {message}" if message else name, MESSAGE_CHARACTERS)
