"""What is refused or held before a judge is paid."""
