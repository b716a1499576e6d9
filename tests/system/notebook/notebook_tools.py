"""The tools of the corpus."""

import asyncio
import os

import numpy as np


def square(x):
    """Multiplies x by itself."""
    return x * x


def centre(rows):
    return np.asarray(rows) - np.mean(rows, axis=0)


def refuse(reason):
    raise ValueError(reason)


async def fetch(key):
    await asyncio.sleep(0.001)
    return {"key": key}


def save_report(text):
    """As a tool for agora-workbench does it."""
    with open(os.path.join(os.environ["AGORA_OUTPUT_DIR"], "report.txt"), "w") as report:
        return report.write(text)
