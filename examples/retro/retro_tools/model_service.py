"""The sidecar. It listens only once the model is loaded, so any answer from /health means ready."""

import os

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from .model import MEBIBYTE, Model


class Query(BaseModel):
    smiles: str


model = Model()
print(f"loaded {len(model.weights) // MEBIBYTE} MiB of weights")
app = FastAPI()


@app.get("/health")
def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/predict")
def predict(query: Query) -> dict[str, object]:
    return {"smiles": query.smiles, "routes": model.predict(query.smiles)}


if __name__ == "__main__":
    uvicorn.run(app, host=os.environ["SIDECAR_HOST"], port=int(os.environ["SIDECAR_PORT"]))
