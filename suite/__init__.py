"""Climb a prompt, config or program against test cases, or against a number that a command prints."""
