"""Who is going, and what they are worth: the risk of churn, the 90-day forecast, and the high-risk flag.

Scoring needs only numpy and numba. Fitting imports scikit-learn and LightGBM, and only once the data
has been found large enough.
"""
