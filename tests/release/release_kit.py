"""What record.py and the tests of stored runs share."""

from pathlib import Path

from evolve_kit import PYTEST
from wide_kit import Editor, fix

FORMAT_1 = Path(__file__).with_name("816fedd")
FORMAT_2 = Path(__file__).with_name("c5878ab")
INFERRED_CLIMB = ["--artifact", "draft.txt", "--tag", "t", "--json"]
EVOLVE_RUN = ["run", "--source", "calc.py", "--tag", "t", "--test", PYTEST, "--json"]
VOICE_RUN = ["--script", "note.txt", "--tag", "t", "--json"]
LETTER = """I worked at Acme for a year.

The pay was maybe-1 good. The hours were maybe-2 short.

The people were maybe-3 kind, and the work was maybe-4 dull.
"""
RUSSIAN = "Это письмо о нашей работе и о наших планах на этот год, maybe-1 maybe-2 maybe-3 да.\n"


def letter_editor():
    """Cuts three of the four hedges, and offers an edit that is held."""
    cuts = [fix(f"cut {n}", (f"maybe-{n} ", "")) for n in (1, 2, 3)]
    editor = Editor(LETTER, [[fix("drop the job", ("at Acme for", "for")), *cuts]])
    editor.vote = lambda old, new, letter: {
        "winner": letter,
        "reason": "plainer",
        f"lost_{letter}": ["the employer"] if "Acme" in old and "Acme" not in new else [],
    }
    return editor
