"""Tools with the imports that a lab's have. A fresh kernel spends most of its start on these."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd


def rank_routes(*predictions: dict[str, Any]) -> Any:
    """A DataFrame of the routes that predict_routes() gave, best first."""
    table = pd.DataFrame([route for prediction in predictions for route in prediction["routes"]])
    table["relative"] = np.round(table["score"] / table["score"].max(), 2)
    return table.sort_values("score", ascending=False, ignore_index=True)


def plot_routes(table: Any) -> None:
    """Shows the scores of such a DataFrame as bars."""
    plt.barh(table["reaction"], table["score"])
    plt.show()
