"""Bounded copies of a tool's arguments and results."""

from __future__ import annotations

import sys

from .events import shorten

TYPE_CHECKING = False  # Importing typing would slow the start.
if TYPE_CHECKING:
    from typing import Any, Iterator

# Together these keep an event within one packet.
SNAPSHOT_CHARACTERS = 8000
SNAPSHOT_DEPTH = 8


class Snapshot:
    """Copies values into plain JSON data, until its budget of characters is spent."""

    def __init__(self) -> None:
        self.budget = SNAPSHOT_CHARACTERS

    def of_dict(self, value: object) -> dict[str, Any]:
        copy = self.of(value) if isinstance(value, dict) else {"value": self.of(value)}
        return copy if isinstance(copy, dict) else {"value": copy}

    def of(self, value: Any, depth: int = 0) -> Any:
        self.budget -= 4
        try:
            return self.convert(value, depth)
        except Exception:
            return self.text(f"<{type(value).__name__}>")

    def convert(self, value: Any, depth: int) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int) and abs(value) < 2**63:
            return int(value)
        if isinstance(value, float) and value - value == 0:  # JSON has neither NaN nor infinity.
            return float(value)
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, (bytes, bytearray)):
            return self.text(repr(value[:SNAPSHOT_CHARACTERS]))
        if depth >= SNAPSHOT_DEPTH:
            return self.text(f"<{type(value).__name__}>")
        if isinstance(value, dict):
            pairs = {self.key(key): self.of(item, depth + 1) for key, item in self.affordable(value.items())}
            is_whole = self.budget > 0 or len(pairs) == len(value)
            return pairs if is_whole else {**pairs, "…": self.rest(value, pairs)}
        if isinstance(value, (list, tuple, set, frozenset)):
            items = [self.of(item, depth + 1) for item in self.affordable(value)]
            return items if len(items) == len(value) else items + [self.rest(value, items)]
        if hasattr(type(value), "tolist") and getattr(value, "size", sys.maxsize) <= 1000:  # NumPy's types.
            return self.of(value.tolist(), depth + 1)
        return self.text(repr(value))

    def affordable(self, items: Any) -> Iterator[Any]:
        for item in items:
            if self.budget <= 0:
                return
            yield item

    def key(self, key: object) -> str:
        return self.text(key if isinstance(key, str) else repr(key))

    def rest(self, whole: Any, part: Any) -> str:
        return f"… [{len(whole) - len(part)} more]"

    def text(self, text: str) -> str:
        # One long value leaves room for those after it.
        kept = shorten(text, max(self.budget // 2, 64))
        self.budget -= len(kept)
        return kept
