"""When two pieces of text are the same name or label."""

import unicodedata
from functools import lru_cache

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\x00"))


def clean_text(text: str) -> str:
    """Drop what cannot be seen: outer spaces, zero-width marks, and how accents are encoded."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return text.strip()


@lru_cache(maxsize=1024)  # the columns of a wide frame repeat their labels
def loose_spelling(text: str) -> str:
    """The same for labels that differ only in case, width, inner spacing or a final stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".,;")
