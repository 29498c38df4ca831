"""Pretrained models as functions from texts to vectors."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch

from polyprep.encode.checkpoints import Checkpoint
from polyprep.encode.loading import (
    LOADING_LOCK,
    autocast,
    hide_loading_bars,
    in_precision,
    load_transformer,
    load_whole,
    loading_errors,
)

TextEncoder = Callable[[Sequence[str]], np.ndarray]


def _clip_text(checkpoint: Checkpoint, device: torch.device) -> TextEncoder:
    from transformers import AutoTokenizer

    model = load_transformer(checkpoint, device)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    # SigLIP pools its last position, so it needs the padding that it was trained with.
    padding = "max_length" if checkpoint.config["model_type"] == "siglip" else "longest"
    length = model.config.text_config.max_position_embeddings

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        # All these models were trained on lower case, but SigLIP 2's tokenizer does not see to that.
        lowered = [text.lower() for text in texts]
        tokens = tokenizer(lowered, padding=padding, truncation=True, max_length=length, return_tensors="pt")
        batches = tokens["input_ids"].to(device).split(64)
        with autocast(checkpoint, device):
            vectors = [model.get_text_features(input_ids=ids).pooler_output for ids in batches]
        return torch.cat(vectors).float().cpu().numpy()

    return encode


@lru_cache(maxsize=2)
def _text_encoder(checkpoint: Checkpoint, device: torch.device) -> TextEncoder:
    if checkpoint.joins_image_and_text:
        return _clip_text(checkpoint, device)
    from sentence_transformers import SentenceTransformer

    hide_loading_bars()
    model = SentenceTransformer(str(checkpoint.folder), device=str(device))
    # That does not say which weights it made up. It pools by itself, so it needs no pooler.
    load_whole(type(model.transformers_model), checkpoint, unused=("pooler.",))
    in_precision(model, checkpoint, device)

    def encode(texts: Sequence[str]) -> np.ndarray:
        with autocast(checkpoint, device):
            return model.encode(list(texts), batch_size=128, show_progress_bar=False).astype(np.float32)

    return encode


def text_encoder(checkpoint: Checkpoint, device: torch.device) -> TextEncoder:
    with LOADING_LOCK, loading_errors(checkpoint):
        return _text_encoder(checkpoint, device)
