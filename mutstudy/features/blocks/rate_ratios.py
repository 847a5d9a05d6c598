"""Log rate ratios by type, which reduce thousands of weak counts to one naive Bayes score per type."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from mutstudy.features.blocks.base import FeatureBlock


@dataclass(eq=False)
class RateRatioBlock(FeatureBlock):
    """A block with cross-fitted tables of log rate ratios.

    Table `k` is learned without fold `k` and scores only that fold, so the networks learn how reliable the scores of
    unseen samples are. The last table is learned from all folds and scores new samples.
    """

    log_ratios_ = np.empty((0, 0, 0))  # (folds + 1, features, scores)

    def count_out_of_fold(self, counts: coo_array, labels: np.ndarray, folds: np.ndarray, cap: int) -> np.ndarray:
        """Sum `counts` by type as (folds + 1, features, types). No sample contributes more than `cap`."""
        shape = folds.max() + 1, counts.shape[1], labels.max() + 1
        weights = counts.data / (1 + counts.sum(1) / cap)[counts.row]
        cells = np.ravel_multi_index((folds[counts.row], counts.col, labels[counts.row]), shape)
        by_fold = np.bincount(cells, weights, np.prod(shape)).reshape(shape).astype(float)
        return np.concatenate([by_fold.sum(0) - by_fold, by_fold.sum(0, keepdims=True)]).clip(0)

    def compute_scores(self, counts: coo_array, folds: np.ndarray) -> np.ndarray:
        """Sum each sample's log ratios from the table of its fold."""
        table_count, feature_count, score_count = self.log_ratios_.shape
        columns = counts.col + feature_count * (folds % table_count)[counts.row]
        by_table = coo_array((counts.data, (counts.row, columns)), (counts.shape[0], table_count * feature_count))
        return (by_table @ self.log_ratios_.reshape(-1, score_count)).reshape(counts.shape[0], score_count)

    def get_state(self) -> dict[str, np.ndarray]:
        return {"log_ratios_": self.log_ratios_[-1:].astype(np.float16)}
