"""The names that a notebook or agora-workbench defines. As builtins, the tools' modules see them too."""

from __future__ import annotations

import builtins
import os

catalogue: list[dict[str, str]] = []  # Each tool's signature and summary.


def agora_output(name: str) -> str:
    """The path for a file of that name in the session's folder."""
    return os.path.join(vars(builtins)["AGORA_OUTPUT_DIR"], name)


def list_tools() -> None:
    """Prints the functions that this server has defined."""
    print("Available tools:" if catalogue else "This server has no tools.")
    for tool in catalogue:
        print(f"  {tool['signature']}", *tool["summary"].splitlines(), sep="\n      ")


class DisplayHandle:
    """A result cannot be redrawn, so an update is shown below."""

    def update(self, value: object, raw: bool = False, **options: object) -> None:
        display(value, raw=raw)

    display = update


def display(*values: object, raw: bool = False, **options: object) -> DisplayHandle | None:
    """Shows each value as a final expression is shown. With `raw`, each is a dict by MIME type."""
    from .rendering import show, show_bundle

    for value in values:
        if raw and isinstance(value, dict):
            show_bundle(value)
        else:
            show(value)
    return DisplayHandle() if options.get("display_id") else None


def define() -> None:
    folder = os.environ.setdefault("AGORA_OUTPUT_DIR", os.getcwd())
    vars(builtins).update(
        AGORA_OUTPUT_DIR=folder, agora_output=agora_output, list_tools=list_tools, display=display
    )
