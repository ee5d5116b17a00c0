"""Reddit: dumps → selected comments → their terms → a corpus of parent → reply."""
