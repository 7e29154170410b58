"""For each kind of file: which spans are prose, and whether a text is still sound."""
