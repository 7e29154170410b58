"""Score, compare and mend the prose files of a repository.

The modules, by role:

    The command line   cli, and the commands in fix, score and compare
    The user's inputs  project and selection (which files), rubrics
    Mending            mender, which follows lint, since, headings and finished
    Output             summary, suggestions (for reviewdog, or as a patch), text
"""
