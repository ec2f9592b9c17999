"""The usual glue: FastAPI around a pickled estimator, taking bare lists of numbers.

Started by `benchmarks.serving`, as `python -m benchmarks.peer_server MODEL_FILE PORT`.
"""

import sys

import joblib
import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Rows(BaseModel):
    rows: list[list[float]]


class Answer(BaseModel):
    probabilities: list[float]


def main(model_file: str, port: str) -> None:
    model = joblib.load(model_file)
    app = FastAPI()

    def probabilities(matrix: np.ndarray) -> np.ndarray:
        if hasattr(model, "predict_proba"):
            return model.predict_proba(matrix)[:, 1]
        return model.predict(matrix, num_threads=1 if len(matrix) == 1 else 0)

    # `async` spares the script a thread hop, and LightGBM's own Booster is its fastest interface.
    @app.post("/predict")
    async def predict(request: Rows) -> Answer:
        return Answer(probabilities=probabilities(np.array(request.rows)).tolist())

    uvicorn.run(app, host="127.0.0.1", port=int(port), access_log=False, log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
