"""Saves an image in the session's folder, and sends it to be part of the result."""

from __future__ import annotations

import binascii
import io
import itertools
import os

from .events import note, send
from .helpers import agora_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_SIDE = 1568  # Models scale a larger image down anyway.
MAX_BYTES = 768 << 10  # 1 MiB in base64.
PART_CHARACTERS = 64 << 10

PNG_MARK = b"\x89PNG\r\n\x1a\n"
JPEG_MARK = b"\xff\xd8\xff"

numbers = itertools.count(1)


def encode(image: Any, kind: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def encode_within_bounds(image: Any) -> bytes:
    """A PIL image as a PNG, or as a JPEG where that is too large."""
    if image.mode.startswith("I;16"):  # A plain conversion would turn all above 255 white.
        image = image.convert("I").point(lambda level: level / 256)
    image = image.convert("RGB" if image.mode == "RGB" else "RGBA")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    data = encode(image, "PNG")
    while len(data) > MAX_BYTES:
        data = encode(image.convert("RGB"), "JPEG")
        image.thumbnail((max(image.size) * 3 // 4,) * 2)
    return data


def longest_side(data: bytes) -> int:
    def number(start: int, size: int) -> int:
        return int.from_bytes(data[start:start + size], "big")

    if data.startswith(PNG_MARK):
        return max(number(16, 4), number(20, 4))
    segment = 2
    while segment + 9 < len(data) and data[segment + 1] not in (0xC0, 0xC1, 0xC2):  # The frame's header.
        segment += 2 + number(segment + 2, 2)
    return max(number(segment + 5, 2), number(segment + 7, 2))


def save(data: bytes, suffix: str) -> str:
    while True:
        path = agora_output(f"figure-{next(numbers)}.{suffix}")
        try:
            with open(path, "xb") as file:
                file.write(data)
            return path
        except FileExistsError:  # From a worker, or an earlier kernel of this session.
            continue


def save_and_send(data: bytes, suffix: str, mime_type: str, why_not_attached: str = "") -> None:
    path = save(data, suffix)
    text = "" if why_not_attached else binascii.b2a_base64(data, newline=False).decode()
    for start in range(0, len(text) or 1, PART_CHARACTERS):
        end = start + PART_CHARACTERS
        send("image", path=path, mime_type=mime_type, base64=text[start:end], is_last=end >= len(text))
    if why_not_attached:
        note(f"{os.path.basename(path)} is saved but not attached: {why_not_attached}.")


def publish(content: bytes | str, mime_type: str) -> None:
    if mime_type == "image/svg+xml":
        data = content.encode() if isinstance(content, str) else content
        return save_and_send(data, "svg", mime_type, "only PNG and JPEG are")
    data = binascii.a2b_base64(content) if isinstance(content, str) else bytes(content)
    if not data.startswith((PNG_MARK, JPEG_MARK)):
        return note(f"What was given as {mime_type} is neither a PNG nor a JPEG, and is not shown.")
    obstacle = ""
    if len(data) > MAX_BYTES or longest_side(data) > MAX_SIDE:
        try:
            from PIL import Image

            data = encode_within_bounds(Image.open(io.BytesIO(data)))
        except ImportError:
            obstacle = f"it exceeds {MAX_SIDE} pixels or {MAX_BYTES >> 10} KiB, and shrinking it needs Pillow"
    kind = "png" if data.startswith(PNG_MARK) else "jpeg"
    save_and_send(data, kind, f"image/{kind}", obstacle)
