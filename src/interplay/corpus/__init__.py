"""The one record type, its splits and the tuples counted from it."""
