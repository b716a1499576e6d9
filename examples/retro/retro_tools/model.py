"""A stand-in for a large model: a few reaction templates, and weights that really occupy memory."""

import os
import random
import zlib
from typing import TypedDict

MEBIBYTE = 1 << 20

# A reaction, the bond that it makes, and the two ends that it starts from, all as SMILES text.
TEMPLATES = [
    ("esterification", "C(=O)O", "C(=O)O", "O"),
    ("amide coupling", "C(=O)N", "C(=O)O", "N"),
    ("Williamson ether synthesis", "COC", "CBr", "OC"),
    ("Suzuki coupling", "c1-c", "c1B(O)O", "Brc"),
]


class Route(TypedDict):
    reaction: str
    precursors: list[str]
    score: float


class Model:
    def __init__(self) -> None:
        mebibytes = int(os.environ.get("RETRO_MODEL_MIB", "256"))
        self.weights = random.Random(0).randbytes(MEBIBYTE) * mebibytes

    def predict(self, smiles: str) -> list[Route]:
        """The ways to make a molecule in one step, best first."""
        routes = []
        for reaction, bond, left_end, right_end in TEMPLATES:
            left, found, right = smiles.partition(bond)
            if found and right:
                precursors = [left + left_end, right_end + right]
                routes.append(Route(reaction=reaction, precursors=precursors, score=self._score(precursors)))
        return sorted(routes, key=lambda route: -route["score"])

    def _score(self, precursors: list[str]) -> float:
        return round(self.weights[zlib.crc32(".".join(precursors).encode()) % len(self.weights)] / 255, 2)
