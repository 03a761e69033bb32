"""Who is going: the chance that a subscriber reaches their threshold without using the service again.

Scoring needs only numpy and numba. Fitting imports scikit-learn and LightGBM, and only once the data
has been found large enough.
"""

from ebbwatch.models.risk.fit import fit_risk_model
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.risk.succession import judge_successor

__all__ = ["RiskModel", "fit_risk_model", "judge_successor"]
