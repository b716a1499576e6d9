"""The tools that the agents use."""

MASSES = {"C": 12, "N": 14, "O": 16}


def heavy_atom_mass(smiles: str) -> int:
    """Adds up the weight of a molecule's atoms, without hydrogen."""
    unknown = set(smiles) - MASSES.keys()
    if unknown:
        raise ValueError(f"no element {min(unknown)}")
    return sum(MASSES[atom] for atom in smiles)


def predict_routes(smiles: str) -> list[list[str]]:
    """Suggests one-step syntheses, each as its two precursors."""
    return [[smiles[:cut], smiles[cut:]] for cut in range(1, len(smiles))]


def predict_solubility(smiles: str) -> float:
    """Estimates how well a compound dissolves in water."""
    return smiles.count("O") / len(smiles)
