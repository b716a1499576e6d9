"""The same tool without a sidecar, for comparison: each session that imports it loads the model."""

from .model import Model

_model = Model()


def predict_routes(smiles: str) -> dict[str, object]:
    """Suggests one-step syntheses for a molecule written as SMILES."""
    return {"smiles": smiles, "routes": _model.predict(smiles)}
