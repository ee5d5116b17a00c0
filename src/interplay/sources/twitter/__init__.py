"""Twitter: tweets and follow links → spam filters → feeds → a corpus of exposures → tweet."""
