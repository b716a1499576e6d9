"""Prints an exception as Python would, without the kernel's own frames."""

from __future__ import annotations

import re
import traceback

from . import FILE_PREFIX
from .events import UsageError, note, summarise

# What works only in a notebook, by the error that it gives here.
LIMITS = {
    r"NameError: name '(get_ipython|In|Out|_i?\d+)' ": "This kernel is not IPython, and has no such name.",
    r"NameError: name '(ls|pwd|cd)' ": "A magic needs its % here.",
    r"AttributeError: module 'sys' .* 'last_": "The last exception is not kept, as it would hold memory.",
    r"BdbQuit": "Standard input is empty: nobody can answer a debugger.",
    r"EOFError: EOF when reading a line": "Standard input is empty: nobody can answer input().",
}


def drop_own_frames(report: traceback.TracebackException | None) -> None:
    if report is None:
        return
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(FILE_PREFIX)]
    for linked in [report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or [])]:
        drop_own_frames(linked)


def print_traceback(error: BaseException) -> None:
    if isinstance(error, UsageError):
        return note(str(error))
    report = traceback.TracebackException.from_exception(error)
    drop_own_frames(report)
    with open(2, "w", encoding="utf-8", errors="backslashreplace", closefd=False) as stderr:
        stderr.writelines(report.format())
    for pattern, limit in LIMITS.items():
        if re.match(pattern, summarise(error)):
            note(limit)
