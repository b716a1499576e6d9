"""Shows a value: as text, and as an image if it has one."""

from __future__ import annotations

import sys

from .pretty import pretty

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# IPython's protocol, in the order of preference.
IMAGE_METHODS = {"image/png": "_repr_png_", "image/jpeg": "_repr_jpeg_", "image/svg+xml": "_repr_svg_"}
MARKUP_METHODS = {
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "application/json": "_repr_json_",
    "text/html": "_repr_html_",
}


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def ask(value: object, method: str, **options: object) -> Any:
    """Looks at the class, since a mock or a proxy claims to have every method."""
    if not callable(getattr(type(value), method, None)):
        return None
    try:
        answer = getattr(value, method)(**options)
    except NotImplementedError:
        return None
    return answer[0] if isinstance(answer, tuple) and len(answer) == 2 else answer  # Without its metadata.


def add_first(bundle: dict[str, Any], value: object, methods: dict[str, str]) -> None:
    for mime_type, method in methods.items():
        bundle[mime_type] = bundle.get(mime_type) or ask(value, method)
        if bundle[mime_type]:
            return


def draw(value: Any) -> bytes | None:
    """A PNG, for the libraries that need a notebook's help to make one."""
    if is_instance(value, "matplotlib.figure", "Figure"):
        from .figures import draw_figure

        return draw_figure(value)
    if is_instance(value, "rdkit.Chem.rdchem", "Mol") and not hasattr(value, "_repr_png_"):
        from rdkit.Chem import Draw

        value = Draw.MolToImage(value)
    if is_instance(value, "PIL.Image", "Image"):
        from .images import encode_within_bounds

        return encode_within_bounds(value)
    return None


def show(value: object) -> None:
    text = pretty(value)
    if type(value).__module__ == "builtins":
        return print(text)
    if callable(getattr(type(value), "_ipython_display_", None)) and "IPython" in sys.modules:
        ask(value, "_ipython_display_")
        return
    bundle: dict[str, Any] = {"image/png": draw(value)}
    says_nothing = type(value).__repr__ is object.__repr__ or text.endswith(" object>")
    if not bundle["image/png"]:
        bundle.update(ask(value, "_repr_mimebundle_", include=None, exclude=None) or {})
        add_first(bundle, value, IMAGE_METHODS)
    if says_nothing and not any(map(bundle.get, IMAGE_METHODS)):
        add_first(bundle, value, MARKUP_METHODS)
        text = first_of(bundle, MARKUP_METHODS) or bundle.get("text/plain") or text
    show_bundle({**bundle, "text/plain": text})


def first_of(bundle: dict[str, Any], mime_types: Any) -> Any:
    return next(filter(None, map(bundle.get, mime_types)), None)


def show_bundle(bundle: dict[str, Any]) -> None:
    text = first_of(bundle, ["text/plain", *MARKUP_METHODS])
    image_type = next(filter(bundle.get, IMAGE_METHODS), None)
    if text:
        print(text)
    if image_type:
        from .images import publish

        publish(bundle[image_type], image_type)
    elif not text:
        from .events import note

        note(f"Only text and images can be shown, not {', '.join(bundle)}.")
