"""The choice model as a conditional logit."""

import numpy as np
import pandas as pd
from statsmodels.discrete.conditional_models import ConditionalLogit

from benchmarks.timing import Timed, best_of


def choice(log: str) -> Timed:
    rows = pd.read_csv(log)
    types = pd.get_dummies(rows["display_type"])[["mannequin", "flat"]].astype(float)
    return best_of(
        1, lambda: np.exp(ConditionalLogit(rows["clicked"], types, groups=rows["session_id"]).fit().params).tolist()
    )
