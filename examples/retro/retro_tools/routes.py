"""The tool that sessions call. It holds no model, so a session stays small."""

import json
import os
import urllib.request


def predict_routes(smiles: str) -> dict[str, object]:
    """Suggests one-step syntheses for a molecule written as SMILES."""
    request = urllib.request.Request(
        os.environ["RETRO_MODEL_URL"] + "/predict",
        data=json.dumps({"smiles": smiles}).encode(),
        headers={"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=600) as response:
        return dict(json.load(response))
