"""The artists of the last tracks → the next, from playlists."""
