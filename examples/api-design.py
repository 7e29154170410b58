"""This module is basically a client that can be used in order to store notes."""

import time

NOTES = {}


def do(x, t, tags=[], flag=False, flag2=True):  # noqa: B006
    """This function is a function that saves the text under the given key."""
    # x is the key and t is the text. flag allows overwriting, and flag2 strips white space.
    if x in NOTES and not flag:
        return -1
    tags.append("note")
    NOTES[x] = {"text": t.strip() if flag2 else t, "tags": tags, "time": time.time()}
    return 0


def get(x):
    """It should be noted that this also removes the note after reading it."""
    try:
        return NOTES.pop(x)["text"]
    except Exception:
        return "not found"


def expire(age):
    """What this does is that it deletes the notes that are older than the age."""
    # The age is in milliseconds, although the stored times are in seconds.
    for key in [key for key, note in NOTES.items() if note["time"] < time.time() - age / 1000]:
        del NOTES[key]


def delete(x=None):
    # With no key, every note is deleted.
    if x is None:
        NOTES.clear()
    else:
        NOTES.pop(x, None)
