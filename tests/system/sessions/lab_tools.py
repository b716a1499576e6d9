"""Tools for the session tests."""

import os
import urllib.request
from os.path import join  # noqa: F401 (imported, so not a tool)


def model_pid():
    """Asks the sidecar for its pid.

    This paragraph is no part of the summary.
    """
    with urllib.request.urlopen(os.environ["MODEL_URL"] + "/pid") as response:
        return {"pid": int(response.read())}


def add(a: int, b: int = 1) -> int:
    return a + b


def echo(value):
    return value


def broken(reason):
    raise ValueError(reason)


async def later(value):
    return {"later": value}


def _private():
    pass
