import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.tree import ExtraTreeClassifier

from vadkit.detectors.base import Detector
from vadkit.detectors.devnet import DevNet
from vadkit.detectors.neighbours import group_means, mean_distance
from vadkit.detectors.trees import Forest, forest_arrays

_FEW, _MANY = 5, 100  # known anomalies at which the specialists have all the weight, and none
_UNLABELLED_AN_ANOMALY = 10
_MOST_ROWS, _MOST_NEIGHBOURS = 50_000, 2000  # of each kind, which bound the time
_BOOSTING_RATE = 0.1
_GROUP_ROWS = 3  # are replaced by their mean, so that the model holds no row
_NEAR_UNLABELLED, _NEAR_KNOWN = 10, 3  # rows that a distance is measured to

Arrays = dict[str, np.ndarray]


def _classifier_arrays(estimators: list[Any]) -> Arrays:
    trees = [each.tree_ for each in estimators]
    return forest_arrays(trees, [tree.value[:, 0, 1] for tree in trees])


@dataclass(kw_only=True, eq=False, repr=False)
class Blend(Detector):
    """vadkit's own: specialists and general classifiers, weighted by the number of known anomalies.

    The specialists are random trees on small samples of the unlabelled rows, which seldom hold a hidden anomaly,
    with DevNet and the distance from the unlabelled rows. The classifiers are extra trees, boosted trees, and
    nearness to the known anomalies. Each scores from about 0 to 1.
    """

    least_unlabelled = 2

    trees: int = 200

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        random = np.random.default_rng(seed)
        known, rest = (random.permutation(np.flatnonzero(mask))[:_MOST_ROWS] for mask in (is_anomaly, ~is_anomaly))
        share = float(np.clip(math.log(_MANY / len(known)) / math.log(_MANY / _FEW), 0, 1))
        scale = rows.std(axis=0) + 0.05
        unlabelled = rows[rest[:_MOST_NEIGHBOURS]] / scale
        near = {"rest": group_means(unlabelled, _GROUP_ROWS), "group_rows": np.array(_GROUP_ROWS)}
        # A row's own group is skipped, unless it is the only one.
        count, skip = _NEAR_UNLABELLED // _GROUP_ROWS, min(1, len(near["rest"]) - 1)
        far = np.quantile(mean_distance(unlabelled[:1000], near["rest"], count, skip), 0.95)
        self.parts_ = {"near": {**near, "scale": scale, "far": np.array(far), "share": np.array(share)}}
        if share > 0:
            size = max(1, min(len(rest) * 2 // 3, _UNLABELLED_AN_ANOMALY * len(known)))
            count = math.ceil(self.trees * share)  # the less a forest weighs, the less its noise matters
            samples = (np.append(known, random.choice(rest, size, replace=False)) for _ in range(count))
            grown = [
                ExtraTreeClassifier(random_state=random.integers(2**31)).fit(rows[each], is_anomaly[each])
                for each in samples
            ]
            self.devnet_ = DevNet(random_state=seed, device="cpu", verbose=self.verbose).fit(rows, is_anomaly)
            self.parts_ |= {"sampled": _classifier_arrays(grown), "devnet": self.devnet_.state()}
        if share < 1:
            self.parts_["near"]["known"] = group_means(rows[known[:_MOST_NEIGHBOURS]] / scale, _GROUP_ROWS)
            used = np.append(known, rest)
            self._fit_classifiers(rows[used], is_anomaly[used], 1 - share, seed)
        self._plant()

    def _fit_classifiers(self, rows: np.ndarray, is_anomaly: np.ndarray, share: float, seed: int) -> None:
        root, count, trees = math.sqrt(rows.shape[1]), math.ceil(self.trees * share / 2), []
        for columns in (root, min(0.7 * rows.shape[1], 3 * root)):
            forest = ExtraTreesClassifier(count, max_features=math.ceil(columns), criterion="entropy")
            trees += (
                forest.set_params(random_state=seed, n_jobs=torch.get_num_threads()).fit(rows, is_anomaly).estimators_
            )
        shape = {"max_depth": 5, "min_samples_leaf": 5, "max_features": math.ceil(root), "subsample": 0.7}
        boosted = GradientBoostingClassifier(**shape, learning_rate=_BOOSTING_RATE, init="zero", random_state=seed)
        steps = [
            each.tree_ for each in boosted.set_params(n_estimators=self.trees).fit(rows, is_anomaly).estimators_[:, 0]
        ]
        values = [tree.value[:, 0, 0] * _BOOSTING_RATE * len(steps) for tree in steps]
        self.parts_ |= {"forest": _classifier_arrays(trees), "boosted": forest_arrays(steps, values)}

    def _plant(self) -> None:
        names = {"sampled", "forest", "boosted"} & self.parts_.keys()
        self.forests_ = {name: Forest(self.parts_[name], self.n_features_in_) for name in names}

    def _score(self, rows: np.ndarray) -> np.ndarray:
        near, leaves = self.parts_["near"], {name: each.mean_leaf_values(rows) for name, each in self.forests_.items()}
        share, scores = float(near["share"]), np.zeros(len(rows))
        group_rows = int(near["group_rows"])
        to_rest = mean_distance(rows / near["scale"], near["rest"], _NEAR_UNLABELLED // group_rows)
        if share > 0:
            deviation = np.tanh(self.devnet_.decision_function(rows) / self.devnet_.margin)
            strangeness = to_rest / (to_rest + near["far"] + 1e-6)
            scores += share * (2 * leaves["sampled"] + deviation + strangeness) / 4
        if share < 1:
            count = max(1, min(_NEAR_KNOWN // group_rows, len(near["known"]) // 5))
            to_known = mean_distance(rows / near["scale"], near["known"], count)
            voted = 3 * leaves["forest"] + expit(leaves["boosted"])
            scores += (1 - share) * (voted + 2 * to_rest / (to_rest + to_known + 1e-6)) / 6
        return scores

    def _state(self) -> Arrays:
        return {f"{part}.{key}": value for part, arrays in self.parts_.items() for key, value in arrays.items()}

    def _restore(self, state: Arrays) -> None:
        self.parts_ = {}
        for name, value in state.items():
            part, _, key = name.partition(".")
            self.parts_.setdefault(part, {})[key] = value
        self.parts_["near"].setdefault("group_rows", np.array(1))  # up to version 2, the format holds the rows
        self._plant()
        if "devnet" in self.parts_:
            self.devnet_ = DevNet(device="cpu")
            self.devnet_.restore(self.parts_["devnet"])
