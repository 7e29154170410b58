"""The version, which the package and its metadata both take from here."""

__version__ = "0.2.0"
