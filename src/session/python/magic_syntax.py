"""Turns IPython's additions to the language into calls of magics.py.

Only a line at which Python reports a syntax error is changed, so strings and valid code never are.
"""

from __future__ import annotations

import re
import warnings

from . import PACKAGE
from .cells import parse

MAGICS = f"__import__('{PACKAGE}.magics').magics"

CELL_MAGIC = re.compile(r"\s*%%(?P<name>\S+)(?P<line>.*)\n?(?P<body>(?s:.*))")
ESCAPE = re.compile(r"(?P<indent>\s*)(?P<target>[\w.,\s\[\]()'\"]+=\s*)?(?P<mark>!!?|%)(?P<rest>[^=%].*)")
BARE_INSTALL = re.compile(r"(?P<indent>\s*)(?P<rest>(pip|conda) +\w.*)")
HELP = re.compile(r"(?P<indent>\s*)(?P<before>\?{0,2})(?P<name>[\w.]+)(?P<after>\?{0,2})\s*")
PROMPT = re.compile(r"^(>>>|\.\.\.)( |$)", re.MULTILINE)


def translate_line(line: str) -> str | None:
    if match := ESCAPE.fullmatch(line):
        start, rest = match["indent"] + (match["target"] or ""), match["rest"].strip()
        if match["mark"] == "%":
            name, _, arguments = rest.partition(" ")
            return f"{start}{MAGICS}.run_line({name!r}, {arguments.strip()!r})"
        keeps_output = match["target"] or match["mark"] == "!!"
        return f"{start}{MAGICS}.run_line({'sx' if keeps_output else 'system'!r}, {rest!r})"
    if match := BARE_INSTALL.fullmatch(line):
        return translate_line(f"{match['indent']}%{match['rest']}")
    if (match := HELP.fullmatch(line)) and (marks := match["before"] + match["after"]):
        return translate_line(f"{match['indent']}%{'pinfo' if marks == '?' else 'pinfo2'} {match['name']}")
    return None


def without_margin(source: str) -> list[str]:
    """Pasted code may be indented as a whole, or have the interpreter's prompts."""
    lines = source.split("\n")
    first = next((line for line in lines if line.strip()), "")
    margin = first[:len(first) - len(first.lstrip())]
    lines = [line[len(margin):] if line.startswith(margin) else line for line in lines]
    return [PROMPT.sub("", line) for line in lines] if first.lstrip().startswith(">>>") else lines


def faulty_line(lines: list[str], name: str) -> int | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The final parse gives them once.
            parse("\n".join(lines), name)
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    return None


def translate(source: str, name: str) -> str:
    """Keeps the lines' numbers. A syntax error that is no magic stays."""
    if match := CELL_MAGIC.fullmatch(source):
        return f"{MAGICS}.run_cell({match['name']!r}, {match['line'].strip()!r}, {match['body']!r})"
    lines = without_margin(source)
    while (index := faulty_line(lines, name)) is not None:
        while index > 0 and lines[index - 1].endswith("\\"):
            index -= 1
        end = index
        while end + 1 < len(lines) and lines[end].endswith("\\"):
            end += 1
        python = translate_line(" ".join([*(line[:-1] for line in lines[index:end]), lines[end]]))
        if python is None:
            break
        lines[index:end + 1] = [python] + [""] * (end - index)
    return "\n".join(lines)
