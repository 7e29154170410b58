"""Encodings, sentences, patches and the edit ladder."""
