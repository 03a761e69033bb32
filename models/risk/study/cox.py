"""The extended Cox model: covariates change month by month, and are principal components of the features."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from lifelines import CoxTimeVaryingFitter
from lifelines.exceptions import ConvergenceError
from sklearn.decomposition import PCA

from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.risk.network import scaling_of, standardised
from ebbwatch.models.risk.study.confusion import best_threshold, confusion
from ebbwatch.models.risk.study.person_months import PersonMonths

MOST_COMPONENTS = 20
CHURNERS_A_COMPONENT = 5
PENALTIES = (1e-4, 1e-1)
"""Ridge penalties. The slight one is tried first; the other is for churners who can be told apart exactly."""


@dataclass(frozen=True)
class Components:
    centers: np.ndarray
    scales: np.ndarray
    pca: PCA
    count: int

    @staticmethod
    def of(rows: PersonMonths) -> "Components":
        """Constant and collinear features add no variance, and so no component."""
        centers, scales = scaling_of(rows.values)
        if not scales.any():
            raise NotEnoughData("every feature is constant")
        pca = PCA(svd_solver="covariance_eigh").fit(standardised(rows.values, centers, scales).T.astype(float))
        real = int((pca.explained_variance_ > 1e-6).sum())
        return Components(centers, scales, pca, min(MOST_COMPONENTS, real, rows.churned.sum() // CHURNERS_A_COMPONENT))

    def values(self, rows: PersonMonths) -> np.ndarray:
        scaled = standardised(rows.values, self.centers, self.scales).T - self.pca.mean_
        return scaled @ self.pca.components_[: self.count].T / np.sqrt(self.pca.explained_variance_[: self.count])


def cox_study(train: PersonMonths, test: PersonMonths) -> dict[str, Any]:
    """Each segment in the rows is a stratum, with a baseline hazard of its own."""
    components = Components.of(train)
    covariates = components.values(train)
    fitted = _fit(train, covariates)
    weights = fitted.params_.to_numpy()
    relative = np.exp(covariates @ weights)
    hazards = _baseline(train, relative, test) * np.exp(components.values(test) @ weights)
    threshold = best_threshold(_baseline(train, relative, train) * relative, train.churned)
    return {
        "strata": len(np.unique(train.segments)),
        "penalty": fitted.penalizer,
        "variance_explained": round(float(components.pca.explained_variance_ratio_[: components.count].sum()), 4),
        "components": [
            {
                "hazard_ratio": round(float(np.exp(weight)), 4),
                "p": float(f"{p:.3g}"),
                "main_features": [
                    ("+" if loadings[at] > 0 else "-") + train.names[at] for at in np.argsort(-abs(loadings))[:3]
                ],
            }
            for weight, p, loadings in zip(weights, fitted.summary["p"], components.pca.components_, strict=False)
        ],
        **confusion(test, hazards, threshold),
    }


def _fit(rows: PersonMonths, covariates: np.ndarray) -> CoxTimeVaryingFitter:
    frame = (
        pd.DataFrame(covariates)
        .add_prefix("component ")
        .assign(start=rows.ages - 1, stop=rows.ages, churned=rows.churned)
    )
    strata = None
    if len(np.unique(rows.segments)) > 1:
        # A stratum of one row compares nobody, and lifelines fails on it.
        shared = pd.Series(rows.segments).duplicated(keep=False)
        frame, strata = frame.assign(segment=rows.segments)[shared], ["segment"]
    for penalty in PENALTIES:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "Newton-Raphson")
            try:
                return CoxTimeVaryingFitter(penalizer=penalty).fit(frame, "churned", strata=strata)
            except (ConvergenceError, np.linalg.LinAlgError, Warning):
                continue
    raise NotEnoughData("the Cox model did not converge, even with a strong penalty")


def _baseline(train: PersonMonths, relative: np.ndarray, rows: PersonMonths) -> np.ndarray:
    """Breslow's estimate for each row's stratum and age; the pooled one where training had no such row.

    lifelines gives one baseline for all strata, so it is computed here.
    """
    keys = np.concatenate([part.segments.astype(int) * 10_000 + part.ages for part in (train, rows)])
    cells, places = np.unique(keys, return_inverse=True)
    churned, exposed = (np.bincount(places[: len(train)], column, len(cells)) for column in (train.churned, relative))
    pooled = np.full(len(cells), churned.sum() / exposed.sum())
    return np.divide(churned, exposed, out=pooled, where=exposed > 0)[places[len(train) :]]
