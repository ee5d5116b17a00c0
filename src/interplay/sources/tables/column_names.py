"""What a column's name says about its values."""

import re

_ORDINALS = "first|second|third|fourth|fifth|primary|secondary|tertiary|[0-9]+(?:st|nd|rd|th)?|[a-e]"
_CODE_WORDS = "id|uuid|key|code|sku|upc|ean|isbn|zip|zipcode|postcode|icd|cpt|dx|diagnosis|pmid|cui"
_ITEM_WORDS = (
    "input|output|item|label|class|category|cluster|type|tag|product|article|movie|song|track|artist|page|"
    "word|token|symptom|disease|drug|medication|ingredient|user|customer|member|patient|subject|participant|"
    "prev|previous|next|step|slot|choice|player|node|"
    "store|shop|site|centre|center|hospital|clinic|school|batch|region|district|county|state|country"
)
_QUANTITY_WORDS = (
    "age|dose|score|count|total|amount|price|cost|yield|weight|height|length|duration|days|weeks|years|hours|"
    "visits|events|children"
)
# Columns such as home_team and away_team share a vocabulary and never repeat a value, yet are no slots.
_POSITION_WORDS = (
    "home|away|from|to|origin|dest|destination|source|target|winner|loser|white|black|left|right"
)


def split_words(name: str) -> list[str]:
    """Split a column name into lower-case words and numbers, also at the capitals of camelCase."""
    return re.findall(r"[0-9]+(?:st|nd|rd|th)?|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def get_stem(name: str) -> str:
    """Return the name without its numbers and ordinals: `Symptom_2` and `first symptom` give `symptom`."""
    return " ".join(word for word in split_words(name) if not re.fullmatch(_ORDINALS, word))


def is_code_name(name: str) -> bool:
    """Whether the name says that the values are identifiers, even if they look like decimal numbers."""
    return bool(re.search(rf"\b(?:{_CODE_WORDS})$|^(?:{_ITEM_WORDS}) ?(?:id|no|number)$", get_stem(name)))


def is_item_name(name: str) -> bool:
    """Whether the name says that integer values are identifiers."""
    return is_code_name(name) or bool(
        re.search(rf"\b(?:{_ITEM_WORDS})$|^(?:inputs|outputs|items)$", get_stem(name))
    )


def is_quantity_name(name: str) -> bool:
    """Whether the name says that integer values are quantities, however few they are."""
    return bool(re.search(rf"\b(?:{_QUANTITY_WORDS})$|^(?:n|num|number) ", get_stem(name)))


def is_position_name(name: str) -> bool:
    """Whether the name gives the column a meaning that pooling would lose."""
    return not set(split_words(name)).isdisjoint(_POSITION_WORDS.split("|"))
