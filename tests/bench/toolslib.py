"""The tools of the benchmarks' servers, with the imports that a lab's have."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.preprocessing import minmax_scale


def rank(scores: list[float]) -> list[float]:
    table = pd.DataFrame({"score": scores})
    table["relative"] = np.round(minmax_scale(table["score"]), 2)
    return list(table.sort_values("score", ascending=False)["relative"].tolist())


def plot(scores: list[float]) -> None:
    plt.plot(scores)
