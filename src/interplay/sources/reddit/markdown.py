"""A comment's Markdown as the plain text that a reader sees."""

import html
import re

_ENTITY = re.compile(r"&#?\w{1,31};")
_QUOTE = re.compile(r" {0,3}>(?!!.*!<)[> ]*")  # >!...!< hides a spoiler, and quotes nothing.
_LINK = re.compile(r"\[([^\[\]]*)\]\((?:[^()\[]|\([^()\[]*\))*+\)")
_URL = re.compile(r"(?:https?://|\bwww\.)\S+")
_MARKUP = re.compile(r"[*`\\\u200b]|~~|>!|!<|^#+")
_CONTROL = re.compile(r"[\x00-\x1f]")


def split_quotations(body: str) -> tuple[str, str]:
    """Return the author's own text and the quoted text, without markup or URLs."""
    own_lines: list[str] = []
    quoted_lines: list[str] = []
    for line in _unescape_entities(body).splitlines():
        quote = _QUOTE.match(line)
        # Once for the dump's escapes, and again here for those that the author typed.
        text = _unescape_entities(line[quote.end() :] if quote else line)
        text = _LINK.sub(r"\1", text)
        text = _MARKUP.sub("", _URL.sub("", text))
        if words := _CONTROL.sub(" ", text).split():
            (quoted_lines if quote else own_lines).append(" ".join(words))
    return "\n".join(own_lines), "\n".join(quoted_lines)


def _unescape_entities(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)
