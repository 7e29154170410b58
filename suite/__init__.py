"""Climb a prompt, config or program against test cases, or against a number that a command prints.

The modules, by role:

    The command line   cli, and the commands in climbing, measuring, reporting, starter, finding
                       and cleaning
    The user's inputs  project, records, cases, holdout and assertions, put together by assembly
    Running cases      runners, grading, cache, analysis
    Judging            judge and duel (by cases), metric and number (by a number), stats, paste
    Proposing          critic, propose, small
    Used throughout    text
"""
