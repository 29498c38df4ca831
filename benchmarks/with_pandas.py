"""A catalogue prepared with pandas, SciPy and Pillow."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse


def _looks(uses: pd.DataFrame) -> np.ndarray:
    """Each use's look, from the product of the outfit-by-product matrix with itself."""
    outfit = pd.factorize(uses["outfit_id"])[0]
    product = pd.factorize(uses["product_id"])[0]
    holds = (sparse.csr_matrix((np.ones(len(uses)), (outfit, product))) > 0).astype(np.int16)
    pairs = (holds @ holds.T).tocoo()
    sizes = holds.getnnz(axis=1)
    is_alike = 2 * pairs.data > np.minimum(sizes[pairs.row], sizes[pairs.col])
    links = sparse.coo_matrix((pairs.data[is_alike], (pairs.row[is_alike], pairs.col[is_alike])), pairs.shape)
    return sparse.csgraph.connected_components(links)[1][outfit]


def _moments(path: Path) -> np.ndarray:
    pixels = np.asarray(Image.open(path).convert("RGB"), np.float64).reshape(-1, 3)
    return np.concatenate([[len(pixels)], pixels.sum(axis=0), (pixels**2).sum(axis=0)])


def convert(raw: str, out: str) -> list[float]:
    """Split by look, measure each photo, and write Parquet. Returns the count of looks, and the pixels' mean."""
    products, uses = (pd.read_csv(f"{raw}/{name}.csv", dtype=str) for name in ("products", "outfits"))
    look = _looks(uses)
    uses["split"] = np.random.default_rng(0).choice(["train", "valid", "test"], look.max() + 1, p=[0.7, 0.1, 0.2])[look]
    Path(out).mkdir()
    uses.merge(products).to_parquet(f"{out}/items.parquet")
    paths = [Path(raw, f"{product_id}.jpg") for product_id in products["product_id"]]
    mean = []
    if paths[0].exists():
        with ThreadPoolExecutor(2) as pool:
            moments = pd.DataFrame(pool.map(_moments, paths), products["product_id"])
        totals = moments.loc[uses["product_id"]].sum().to_numpy()
        mean = (totals[1:4] / totals[0] / 255).tolist()
        products["image"] = [path.read_bytes() for path in paths]
    products.to_parquet(f"{out}/products.parquet")
    return [int(look.max()) + 1, *mean]
