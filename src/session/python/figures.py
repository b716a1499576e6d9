"""A matplotlib backend that draws with Agg, and shows the open figures when an execution ends."""

from __future__ import annotations

import io
import sys

from .helpers import display

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BACKEND = f"module://{__name__}"

FigureCanvas: Any = None  # With show(), all that pyplot needs of a backend.
drawn: set[int] = set()  # The hash of each image of this execution.


def chosen_backend(matplotlib: Any) -> object:
    return dict.__getitem__(matplotlib.rcParams, "backend")  # Reading it plainly would choose one.


def choose_backend(matplotlib: Any) -> None:
    if not isinstance(chosen_backend(matplotlib), str):
        matplotlib.rcParams["backend"] = BACKEND


def adapt_figure(module: Any) -> None:
    module.Figure.show = lambda figure, warn=True: display(figure)


def show(*args: object, **options: object) -> None:
    """Shows the open figures, and closes them."""
    for figure in take_open_figures():
        display(figure)


def adapt_pyplot(pyplot: Any) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    global FigureCanvas
    FigureCanvas = FigureCanvasAgg
    pyplot.show = show  # Under every backend, since code for servers often chooses Agg.


def take_open_figures() -> list[Any]:
    pyplot = sys.modules["matplotlib.pyplot"]
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    pyplot.close("all")
    return figures


def draw_figure(figure: Any) -> bytes | None:
    from .images import MAX_SIDE

    if len(figure.get_children()) <= 1:  # Only its background.
        return None
    buffer = io.BytesIO()
    dpi = min(figure.dpi, MAX_SIDE / max(figure.get_size_inches()))
    figure.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight")
    drawn.add(hash(buffer.getvalue()))
    return buffer.getvalue()


def show_remaining() -> None:
    """Leaves out a figure that the execution has shown already, unchanged."""
    from .rendering import show_bundle

    if chosen_backend(sys.modules["matplotlib"]) == BACKEND:
        for figure in take_open_figures():
            shown = set(drawn)
            image = draw_figure(figure)
            if hash(image) not in shown:
                show_bundle({"text/plain": repr(figure), "image/png": image})
    drawn.clear()
