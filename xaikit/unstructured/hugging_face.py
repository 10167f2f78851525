"""Hugging Face text-classification pipelines as functions of a list of strings."""

from functools import partial
from typing import Any

import numpy as np

from xaikit.core.adapters.torch_modules import evaluating
from xaikit.core.checks import Array
from xaikit.core.model import Model, model_name

BATCH_SIZE = 32


def adapt_pipeline(pipeline: Any, scale: str) -> Model:
    if not any(kind.__name__ == "TextClassificationPipeline" for kind in type(pipeline).__mro__):
        raise TypeError(
            f"{model_name(pipeline)} is not a text-classification pipeline. Pass one, or a "
            "function that returns scores for a batch."
        )
    config, tokenizer = pipeline.model.config, pipeline.tokenizer
    labels = tuple(config.id2label[i] for i in range(config.num_labels))
    if len(set(labels)) < len(labels):
        raise ValueError("The pipeline's labels repeat, so its scores cannot be told apart.")
    options: dict[str, Any] = {"function_to_apply": "none"} if scale == "link" else {}
    # Padding on the left shifts the positions, and so could change a text's score.
    pads = None not in (tokenizer.pad_token_id, getattr(config, "pad_token_id", None))
    if pads and tokenizer.padding_side == "right" and not pipeline._batch_size:
        options["batch_size"] = BATCH_SIZE
    predict = partial(_scores, pipeline, labels, options)
    if config.problem_type == "regression":
        return Model(predict, "regression", outputs=labels)
    if config.problem_type == "multi_label_classification" or len(labels) == 1:
        return Model(predict, "classification", outputs=labels)
    return Model(predict, "classification", classes=labels)


def _scores(
    pipeline: Any, labels: tuple[str, ...], options: dict[str, Any], texts: list[str]
) -> Array:
    order = np.argsort([len(text) for text in texts], kind="stable")  # like lengths pad least
    with evaluating(pipeline.model):
        answers = pipeline([texts[i] for i in order], top_k=None, **options)
    scores = np.empty((len(texts), len(labels)))
    for i, answer in zip(order, answers, strict=True):
        by_label = {entry["label"]: entry["score"] for entry in answer}  # they come by rank
        scores[i] = [by_label[label] for label in labels]
    return scores
