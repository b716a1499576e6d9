"""What the MCP tools need of a kernel besides running code: artifacts, a batch's values, and queries."""

from __future__ import annotations

import json
import os
import stat

from . import cells, events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_FILES_SCANNED = 5000
MOST_ARTIFACTS = 25
MOST_VARIABLES = 200
REPR_CHARACTERS = 300
RESULT_CHARACTERS = 50_000
LARGEST_RESOURCE = 8 << 20
PART_CHARACTERS = 60_000  # Within one packet.

folder = ""  # The session's, as it was before any code ran.


def send_value(value: object) -> None:
    text = json.dumps(value)
    for start in range(0, len(text), PART_CHARACTERS):
        events.send("value", part=text[start:start + PART_CHARACTERS])


def scan_files() -> dict[str, tuple[int, int]]:
    """The size and time of each, less hidden files and caches. Those nearest the top come first."""
    found: dict[str, tuple[int, int]] = {}
    prefixes, budget = [""], MOST_FILES_SCANNED
    for prefix in prefixes:
        try:
            with os.scandir(os.path.join(folder, prefix)) as entries:
                for entry in entries:
                    if (budget := budget - 1) < 0:
                        return found
                    if entry.name.startswith(".") or entry.name == "__pycache__":
                        continue
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        prefixes.append(f"{prefix}{entry.name}/")
                    elif stat.S_ISREG(status.st_mode):
                        found[prefix + entry.name] = (status.st_size, status.st_mtime_ns)
        except OSError:  # The code may remove or close a folder at any time.
            continue
    return found


def mime_type(name: str) -> str:
    import mimetypes

    kind, encoding = mimetypes.guess_type(f"./{name}")
    return kind if kind and not encoding else "application/octet-stream"


def report_artifacts(before: dict[str, tuple[int, int]]) -> None:
    changed = sorted(scan_files().items() - before.items())
    for name, (size, _) in changed[:MOST_ARTIFACTS]:
        events.send("artifact", name=name, size_bytes=size, mime_type=mime_type(name))
    if len(changed) > MOST_ARTIFACTS:
        events.note(f"artifacts names only {MOST_ARTIFACTS} of the {len(changed)} files that changed.")


def safe_repr(value: object, limit: int) -> str:
    try:
        return events.shorten(repr(value), limit)
    except Exception:
        return f"<{type(value).__name__}>"


def report_result(value: object) -> None:
    """As JSON where it can be, and else as its repr."""
    try:
        text = json.dumps(value, allow_nan=False, default=lambda item: item.tolist())
    except Exception:
        return send_value(safe_repr(value, RESULT_CHARACTERS))
    is_whole = len(text) <= RESULT_CHARACTERS
    send_value(json.loads(text) if is_whole else events.shorten(text, RESULT_CHARACTERS))


def describe_variables(namespace: dict[str, Any], tools: dict[str, Any]) -> dict[str, dict[str, str]]:
    own = [(name, value) for name, value in namespace.items() if tools.get(name, tools) is not value]
    shown = [(name, value) for name, value in own if not name.startswith("_")]
    described = {
        name: {"type": type(value).__name__, "repr": safe_repr(value, REPR_CHARACTERS)}
        for name, value in shown[-MOST_VARIABLES:]
    }
    if len(shown) > MOST_VARIABLES:
        described["…"] = {"type": "", "repr": f"{len(shown) - MOST_VARIABLES} earlier variables"}
    return described


def read_file(name: str) -> dict[str, str]:
    import base64

    path = os.path.realpath(os.path.join(folder, name))
    if not path.startswith(os.path.join(os.path.realpath(folder), "")) or not os.path.isfile(path):
        raise events.UsageError(f"the session's folder has no file {name}")
    with open(path, "rb") as file:
        content = file.read(LARGEST_RESOURCE + 1)
    if len(content) > LARGEST_RESOURCE:
        raise events.UsageError(f"{name} is over 8 MiB; fetch it by its url, or with `sidecard exec`")
    kind = mime_type(name)
    if kind.startswith("text/") or kind == "application/json":
        try:
            text = content.decode()
            if len(json.dumps(text)) <= LARGEST_RESOURCE:
                return {"mimeType": kind, "text": text}
        except UnicodeDecodeError:
            pass
    return {"mimeType": kind, "blob": base64.b64encode(content).decode()}


def run(code: str, options: dict[str, Any], namespace: dict[str, Any], tools: dict[str, Any]) -> None:
    if "inspect" in options:
        return send_value(describe_variables(namespace, tools))
    if "read" in options:
        return send_value(read_file(options["read"]))
    namespace.update(options.get("inputs", {}))
    before = scan_files()
    try:
        cells.run(code, namespace)
    finally:
        if os.getpid() == options["pid"]:
            report_artifacts(before)
    if "result_variable" in options:
        report_result(namespace.get(options["result_variable"]))
