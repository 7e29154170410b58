"""The assertions, scorers and rubrics that grade an output."""
