"""The whole job as it is usually scripted: pandas, a DataLoader into ResNet-18, and `nn.TransformerEncoder`."""

import os

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from benchmarks.with_torch import network_input
from polyprep.encode.checkpoints import locate
from polyprep.encode.image_encoders import load_resnet

WIDTH, BATCH = 128, 128


class Photos(Dataset[Tensor]):
    """The products' photos, ready for the network."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        return network_input(Image.open(self.paths[index]).convert("RGB"))


class Transformer(nn.Module):
    """Of the size of polyprep's default one."""

    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 512, 0.3, F.mish, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.project = nn.Linear(512, WIDTH)
        self.head = nn.Linear(WIDTH, 1)
        self.outfit_token = nn.Parameter(0.02 * torch.randn(WIDTH))

    def forward(self, features: Tensor, is_padding: Tensor) -> Tensor:
        tokens = torch.cat([self.outfit_token.expand(len(features), 1, -1), self.project(features)], 1)
        return self.head(self.encoder(tokens, src_key_padding_mask=F.pad(is_padding, (1, 0)))[:, 0])[:, 0]


def _examples(uses: pd.DataFrame) -> list[tuple[list[int], float]]:
    """Each outfit's product rows, and a k* negative of it."""
    drawn = uses.groupby("category")["row"].transform(lambda rows: np.random.permutation(rows.to_numpy()))
    is_kept = uses.sample(frac=1).groupby("outfit_id").cumcount().sort_index() < 2
    negatives = uses["row"].where(is_kept, drawn).groupby(uses["outfit_id"]).agg(list)
    return [(rows, 1.0) for rows in uses.groupby("outfit_id")["row"].agg(list)] + [(rows, 0.0) for rows in negatives]


def _collate(examples: list[tuple[list[int], float]]) -> tuple[Tensor, Tensor]:
    rows = nn.utils.rnn.pad_sequence([torch.tensor(rows) for rows, _ in examples], True, -1)
    return rows, torch.tensor([label for _, label in examples])


def whole(raw: str, epochs: str) -> float:
    products, uses = (pd.read_csv(f"{raw}/{name}.csv", dtype=str) for name in ("products", "outfits"))
    uses = uses.merge(products[["product_id", "category"]].reset_index(names="row"))
    backbone = load_resnet(locate("resnet18", "image")).eval()
    photos = DataLoader(
        Photos([f"{raw}/{key}.jpg" for key in products["product_id"]]), 64, num_workers=os.cpu_count() or 1
    )
    with torch.no_grad():
        features = torch.cat(list(map(backbone, photos)))

    model = Transformer()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4)
    for _ in range(int(epochs)):
        examples = _examples(uses[uses["split"] == "train"])
        for rows, labels in DataLoader(examples, BATCH, shuffle=True, collate_fn=_collate):  # type: ignore[arg-type]
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(model(features[rows], rows < 0), labels).backward()
            optimizer.step()
    rows, labels = _collate(_examples(uses[uses["split"] == "test"]))
    with torch.no_grad():
        return float(roc_auc_score(labels, model.eval()(features[rows], rows < 0)))
