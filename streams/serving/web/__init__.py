"""A worker's web port: the JSON API, the dashboard, metrics and health."""
