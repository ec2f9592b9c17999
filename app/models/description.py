from typing import Any

from ensembles import Predictor

from .schemas import Description, InputColumn


def describe(predictor: Predictor) -> dict[str, Any]:
    """Kept in the model's row, so that showing a model never loads it."""
    return Description(
        task=predictor.task,
        target=predictor.target.name,
        classes=list(predictor.labels) or None,
        columns=[InputColumn(name=column.name, type=column.type) for column in predictor.inputs.columns],
        example=predictor.inputs.example,
        learner=predictor.learner.model_dump(mode="json", exclude_none=True),
        metrics=predictor.metrics,
        details=predictor.details(),
        warnings=list(predictor.warnings),
    ).model_dump(mode="json")
