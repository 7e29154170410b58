"""Reading test cases, and holding some out."""
