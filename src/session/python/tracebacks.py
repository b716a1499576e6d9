"""Prints an exception as Python would, without the kernel's own frames."""

from __future__ import annotations

from . import FILE_PREFIX


def print_traceback(error: BaseException) -> None:
    import traceback

    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(FILE_PREFIX)]
        link = link.__cause__ or link.__context__
    with open(2, "w", encoding="utf-8", errors="backslashreplace", closefd=False) as stderr:
        stderr.writelines(report.format())
