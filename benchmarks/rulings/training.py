"""Fitting the weights of `compaction/recap/rulings.json`: logistic regression, by Adagrad."""

import json
import math
import random
from collections import Counter
from collections.abc import Iterable

from rethread.compaction.recap.rulings import PRIOR, WEIGHTS_FILE, chances, features, scale

from .messages import REVERSAL, RULE

_LEAST_EXAMPLES = 3
_PASSES = 12
_STEP = 0.25
_SHRINKAGE = 0.2
_SMALLEST_WEIGHT = 0.15
_RARITY = 0.3  # in log odds: rulings are rarer in life than among the examples


def fit(labelled: Iterable[tuple[str, str]], shop_talk: Iterable[str]) -> dict[str, list[float]]:
    """From sentences with their labels, and from real talk about work, none of which is taken for a ruling.

    Without that talk, any long technical sentence passes for one. It adds no feature of its own.
    """
    examples = [(sorted(features(text)), (label == REVERSAL, label == RULE)) for text, label in labelled]
    counts = Counter(feature for found, _ in examples for feature in found)
    examples += [(sorted(features(text)), (False, False)) for text in shop_talk]
    weights = {feature: [0.0, 0.0] for feature, count in counts.items() if count >= _LEAST_EXAMPLES}
    weights[PRIOR], counts[PRIOR] = [0.0, 0.0], len(examples)
    squares = {feature: [0.1, 0.1] for feature in weights}
    order = random.Random(0)
    for _ in range(_PASSES):
        order.shuffle(examples)
        for found, wanted in examples:
            for side, chance in enumerate(chances(found, weights)):
                for feature in filter(weights.__contains__, [PRIOR, *found]):
                    error = (chance - wanted[side]) * (1 if feature == PRIOR else scale(found))
                    slope = error + _SHRINKAGE * weights[feature][side] / counts[feature]
                    squares[feature][side] += slope**2
                    weights[feature][side] -= _STEP * slope / math.sqrt(squares[feature][side])
    weights[PRIOR] = [weight - _RARITY for weight in weights[PRIOR]]
    return {
        feature: [round(weight, 2) for weight in own]
        for feature, own in sorted(weights.items())
        if max(map(abs, own)) >= _SMALLEST_WEIGHT or feature == PRIOR
    }


def save(weights: dict[str, list[float]]) -> None:
    """A feature to a line, so that a diff shows what training changed."""
    lines = (f"{json.dumps(feature, ensure_ascii=False)}:[{one},{other}]" for feature, (one, other) in weights.items())
    WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
