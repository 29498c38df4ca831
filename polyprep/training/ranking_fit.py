"""Fitting a run's ranking. It uses validation, since the item vectors have memorised the training outfits."""

from collections import Counter

import numpy as np

from polyprep.dataset.ragged import distinct, first_rows
from polyprep.evaluation.calibration import fit_ranking
from polyprep.model.network import OutfitTransformer
from polyprep.training.data import TrainingData
from polyprep.training.feature_tables import FeatureTables, item_vectors
from polyprep.training.ranking import POPULARITY, Ranking, popularity

MOST_OUTFITS = 500
RIVALS = 128  # products of a category, drawn evenly, that stand for all of it
MOST_SHAPES = 2000


def _shapes(data: TrainingData) -> list[tuple[list[str], int]]:
    type_of_row = np.array(data.categories.types, object)[data.categories.codes]
    outfits = np.split(type_of_row[data.positives.rows], data.positives.starts[1:])
    counts = Counter(map(frozenset, outfits))
    return [(sorted(types), count) for types, count in counts.most_common(MOST_SHAPES)]


def _weights(data: TrainingData, network: OutfitTransformer) -> dict[str, float]:
    valid = data.dataset.kept("valid")
    rng = np.random.default_rng(0)
    product, category = data.pool_codes.product, data.categories.codes
    train_uses = np.bincount(product[data.positives.rows], minlength=product.max() + 1)
    seen_rows = np.concatenate([data.positives.rows, valid.rows])
    row_of_product = seen_rows[first_rows(product[seen_rows], len(train_uses))]  # one use stands for each
    seen_products = distinct(product[seen_rows])

    outfits = valid.take(rng.permutation(len(valid))[:MOST_OUTFITS])
    questions = outfits.mapped(product).less_each()
    answers = product[outfits.rows]
    category_of_product = category[row_of_product]
    rivals = {
        code: np.sort(rng.permutation(seen_products[category_of_product[seen_products] == code])[:RIVALS])
        for code in distinct(category_of_product[answers])
    }

    needed = distinct(np.concatenate([answers, *rivals.values()]))
    rows = row_of_product[needed]
    tables = data.current_tables(network, FeatureTables.of(data.features, network.blend.device), rows)
    vectors = item_vectors(network, tables, rows)
    mean_of_question = questions.holdings(len(train_uses))[:, needed].multiply(1 / questions.sizes[:, None]).tocsr()

    # The first candidate of each blank is its answer.
    signals = np.zeros((len(answers), 1 + RIVALS, len(vectors) + 1))
    is_candidate = np.zeros(signals.shape[:2], bool)
    for code, own_rivals in rivals.items():
        blanks = np.flatnonzero(category_of_product[answers] == code)
        width = 1 + len(own_rivals)
        candidates = np.column_stack([answers[blanks], np.tile(own_rivals, (len(blanks), 1))])
        for number, part in enumerate(vectors.values()):
            queries = mean_of_question[blanks] @ part
            signals[blanks, 0, number] = (queries * part[needed.searchsorted(answers[blanks])]).sum(axis=1)
            signals[blanks, 1:width, number] = queries @ part[needed.searchsorted(own_rivals)].T
        signals[blanks, :width, -1] = popularity(train_uses[candidates])
        is_candidate[blanks, :width] = candidates != answers[blanks, None]
        held_blanks, held_places = questions.take(blanks).places_in(own_rivals)
        is_candidate[blanks[held_blanks], 1 + held_places] = False
    is_candidate[:, 0] = True

    names = [*vectors, POPULARITY]
    fitted = fit_ranking(signals, is_candidate, np.array(list(map(Ranking().weight, names))))
    return dict(zip(names, fitted.round(5).tolist(), strict=True))


def ranking_of(data: TrainingData, network: OutfitTransformer) -> Ranking:
    return Ranking(weights=_weights(data, network) if data.validation else {}, shapes=_shapes(data))
