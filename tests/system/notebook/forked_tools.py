"""Tools with real imports. Run as a script, it prints what a new interpreter computes."""

import gc
import hashlib
import io
import json
import multiprocessing
import os
import random
import secrets
import tempfile
import uuid

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scipy.stats
import threadpoolctl
import torch
from rdkit import Chem
from rdkit.Chem import AllChem
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

_imported_by = os.getpid()
_generator = np.random.default_rng()


def is_forked():
    return gc.get_freeze_count() > 0 and _imported_by == os.getpid()


def _picture():
    figure, axes = plt.subplots()
    axes.plot([1, 4, 2], label="$x^2$")
    axes.legend()
    figure.savefig(raw := io.BytesIO(), format="rgba")
    plt.close(figure)
    return hashlib.sha256(raw.getvalue()).hexdigest()


def _conformer():
    molecule = Chem.AddHs(Chem.MolFromSmiles("CC(=O)OCC"))
    AllChem.EmbedMultipleConfs(molecule, 4, randomSeed=1, numThreads=2)
    return molecule.GetConformer(3).GetPositions().round(4).tolist()


def _gradient():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(3, 8, 3)
    layer(torch.randn(8, 3, 64, 64)).square().mean().backward()
    return round(layer.weight.grad.norm().item(), 3)


def computed():
    """Each is large enough for its library to use threads."""
    points = np.random.default_rng(0).normal(size=(2000, 200))
    boosted = HistGradientBoostingRegressor(max_iter=3).fit(points[:, :9], points[:, 0])
    return {
        "BLAS": round(np.linalg.slogdet(points.T @ points)[1], 6),
        "OpenMP": [round(KMeans(3, n_init=1, random_state=0).fit(points).inertia_), boosted.n_iter_],
        "pandas": pd.DataFrame(points).describe().round(6).iloc[1, 0],
        "matplotlib": _picture(),
        "RDKit": _conformer(),
        "torch": [_gradient(), torch.get_num_threads()],
        "pools": sorted([pool["prefix"], pool["num_threads"]] for pool in threadpoolctl.threadpool_info()),
        "variables": {name: value for name, value in os.environ.items() if name.startswith(("KMP", "RD"))},
    }


def drawn():
    """No two sessions may agree on any."""
    return {
        "random": random.random(),
        "NumPy": np.random.rand(),
        "the tools' generator": _generator.random(),
        "SciPy": scipy.stats.norm.rvs(),
        "scikit-learn": train_test_split(range(100))[0],
        "pandas": pd.Series(range(100)).sample(20).tolist(),
        "torch": torch.rand(4).tolist(),
        "secrets": [secrets.token_hex(), uuid.uuid4().hex],
        "temporary name": os.path.basename(tempfile.mkdtemp()),
        "authkey": multiprocessing.current_process().authkey.hex(),
    }


def folders():
    """Each must be the session's."""
    return [matplotlib.get_cachedir(), matplotlib.get_configdir(), multiprocessing.process.ORIGINAL_DIR]


if __name__ == "__main__":
    print(json.dumps(computed()))
