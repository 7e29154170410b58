#!/bin/sh
# Runs an agent on one task, in a copy of project/ of its own, and prints what it changed.
# The arguments are the agent's command, which gets the task on stdin.
set -e
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R project/. "$work"
cd "$work"
git init -q
git add -A

printf '%s\n' "$AUTORESEARCH_TEST_INPUT" | "$@" >&2

git add --intent-to-add .
git diff --no-color --no-ext-diff
