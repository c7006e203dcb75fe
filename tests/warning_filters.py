"""Warning filters for tests that use joblib's caches or workers."""

# joblib's two warnings depend on elapsed time, and so on the machine's load.
STRICT_FILTERS = (
    "error",
    "ignore:Persisting input arguments took",
    "ignore:A worker stopped while some jobs were given",
)
