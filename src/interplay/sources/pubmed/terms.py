"""The lists of symptoms and diseases."""

import csv
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from interplay.io.formats import read_table
from interplay.io.registry import read_public_file
from interplay.io.text import normalize_label
from interplay.runtime.errors import InputError
from interplay.settings.pubmed import PINNED_FILES, PubMedSearch

MESH_ID_PATTERN = r"D[0-9]{6,9}"
_HEADERS = ("name", "term", "id", "heading", "descriptor*", "mesh*term", "mesh*id")
_TITLES = ("symptom", "symptoms", "disease", "diseases")


@dataclass(frozen=True)
class Term:
    """A MeSH descriptor. `name` is as listed, and is the label; `aliases` are its other listed names."""

    name: str
    mesh_id: str = ""
    aliases: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """Every known name, the most recent first."""
        former_name, current_name = load_renamed_headings().get(self.mesh_id, (self.name, self.name))
        return list(dict.fromkeys([current_name, self.name, former_name, *self.aliases]))

    @property
    def keys(self) -> set[str]:
        """The ID and the normalized names by which a heading matches this term."""
        return {self.mesh_id, *map(normalize_label, self.names)} - {""}


@dataclass(frozen=True)
class TermList:
    """The terms of one side, "symptoms" or "diseases", and how they are matched."""

    side: str
    terms: list[Term]
    major_only: bool
    explode: bool

    @property
    def labels(self) -> list[str]:
        return [term.name for term in self.terms]


@cache
def load_renamed_headings() -> dict[str, tuple[str, str]]:
    """The name in the pinned lists and in MeSH 2024, by ID, of each heading that NLM renamed in between."""
    with Path(__file__).with_name("renamed_headings.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["mesh_id"]: (row["former_name"], row["current_name"]) for row in rows}


def load_term_lists(settings: PubMedSearch) -> tuple[list[TermList], dict[str, int]]:
    """Return the symptoms and the diseases, and a tally of the names listed, merged and dropped."""
    tally, terms_by_side, keys_by_side = {}, {}, {}
    for side in ("symptoms", "diseases"):
        listed = read_terms(getattr(settings, side), PINNED_FILES[side], settings.encoding)
        terms = _merge_terms(
            _add_renamed_ids(_truncate_names_at_comma(listed) if settings.cut_at_comma else listed)
        )
        terms_by_side[side], keys_by_side[side] = terms, {key for term in terms for key in term.keys}
        tally[f"{side} listed"] = len(listed)
        tally[f"{side} merged: same name or ID"] = len(listed) - len(terms)

    term_lists = []
    for side, other_side in [("symptoms", "diseases"), ("diseases", "symptoms")]:
        terms = terms_by_side[side]
        if not side.startswith(settings.on_both_lists):
            terms = [term for term in terms if term.keys.isdisjoint(keys_by_side[other_side])]
        if not terms:
            raise InputError(f"no {side} are left: each is also among the {other_side}; see on_both_lists")
        tally[f"{side} dropped: on both lists"] = len(terms_by_side[side]) - len(terms)
        major_only, explode = settings.major_only in (side, "both"), settings.explode in (side, "both")
        term_lists.append(TermList(side, terms, major_only, explode))
    return term_lists, {key: count for key, count in tally.items() if count}


def read_terms(path: str | None, pinned_name: str, encoding: str | None = None) -> list[Term]:
    """Read one name a line, or a table of names and MeSH IDs. Without a `path`, read the pinned list."""
    source = Path(path).expanduser() if path else pinned_name
    content = None if path else read_public_file(pinned_name)
    read_list = partial(
        read_table, source, _HEADERS, header=None, content=content, encoding=path and encoding
    )
    try:
        table = read_list()
    except InputError:
        table = None
    if table is None or not table.has_header:
        # Names contain commas, so only a header can show that commas separate columns.
        table = read_list(separators="\t")

    columns = {column: table.get_text(column) for column in table.columns}
    id_columns = [cells for cells in columns.values() if cells.str.fullmatch(MESH_ID_PATTERN, False).any()]
    text_columns = [column for column, cells in columns.items() if cells.str.contains("[A-Za-z]{2}").any()]
    if not text_columns:
        raise table.build_column_error("no MeSH names")
    name_column = (
        table.find_column("name", "term", "MeSH Symptom Term", "MeSH Disease Term") or text_columns[0]
    )
    names = table.require_text(name_column)
    table.reject_cells(
        name_column,
        names.str.contains(rf'["\[\]\n]|{MESH_ID_PATTERN}'),
        "is not a MeSH name; give one name a line, or a table with the header `name` and `id`",
    )
    mesh_ids = [""] * len(names)
    if id_columns:
        mesh_ids = id_columns[0].str.upper().str.extract(f"^({MESH_ID_PATTERN})$")[0].fillna("").tolist()
    terms = [Term(" ".join(name.split()), mesh_id) for name, mesh_id in zip(names, mesh_ids, strict=True)]
    has_title = not table.has_header and normalize_label(terms[0].name) in _TITLES
    return terms[1:] if has_title else terms


def _truncate_names_at_comma(terms: list[Term]) -> list[Term]:
    """`Hearing Loss, Sudden` becomes the different descriptor `Hearing Loss`, so it loses its ID."""
    mesh_ids = {term.name: term.mesh_id for term in terms}
    names = [term.name.split(", ")[0] for term in terms]
    return [Term(name, mesh_ids.get(name, "")) for name in names]


def _add_renamed_ids(terms: list[Term]) -> list[Term]:
    """Give its ID to a renamed heading that is listed by name alone."""
    renamed = load_renamed_headings()
    mesh_ids = {normalize_label(name): mesh_id for mesh_id in renamed for name in renamed[mesh_id]}
    return [Term(term.name, term.mesh_id or mesh_ids.get(normalize_label(term.name), "")) for term in terms]


def _merge_terms(terms: list[Term]) -> list[Term]:
    """Keep one term for each name and ID, under the name that is listed last."""
    with_ids_last = sorted(terms, key=lambda term: bool(term.mesh_id))
    terms_by_name = {normalize_label(term.name): term for term in with_ids_last}
    merged: dict[str, Term] = {}
    for name, term in terms_by_name.items():
        previous = merged.get(term.mesh_id)
        aliases = (*previous.aliases, previous.name) if previous else ()
        merged[term.mesh_id or name] = Term(term.name, term.mesh_id, aliases)
    return list(merged.values())
