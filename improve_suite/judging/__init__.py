"""Whether one version beats another, by cases or by a metric, and the guards."""
