"""What a run shows: progress, the summary and the review page."""
