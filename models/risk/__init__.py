"""Who is going, and what they are worth: the risk of churn, the 90-day forecast, and the high-risk flag.

Scoring needs only numpy and numba. Fitting imports scikit-learn and LightGBM, and only once the data
has been found large enough.
"""

from ebbwatch.models.risk.fit import everyone_in, fit_risk_model
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.risk.succession import judge_successor

__all__ = ["RiskModel", "everyone_in", "fit_risk_model", "judge_successor"]
