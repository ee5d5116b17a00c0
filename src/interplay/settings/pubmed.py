"""Settings of the PubMed source."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from interplay.settings.base import Settings

Sides = Literal["both", "symptoms", "diseases", "neither"]
Year = Annotated[int, Field(ge=1000, le=3000)]

#: The registry's file that each of these settings defaults to.
PINNED_FILES = {
    "symptoms": "Symptom-Occurence-Output.tsv",
    "diseases": "Disease-Occurence-Output.tsv",
    "tree": "tree-numbers.tsv",
}


class PubMedSearch(Settings):
    """The settings that decide the queries to E-utilities. Changing any other fetches nothing."""

    symptoms: str | None = None
    """A file of MeSH names, one a line, instead of the 322 symptoms of Zhou et al. (2014)."""
    diseases: str | None = None
    """A file of MeSH names instead of their 4,442 diseases."""
    major_only: Sides = "both"
    """The sides on which a heading must be a major topic."""
    explode: Sides = "neither"
    """The sides on which a term also matches every narrower heading."""
    on_both_lists: Literal["symptom", "disease", "neither"] = "symptom"
    """The side that keeps a term that is on both lists."""
    cut_at_comma: bool = False
    """Cut names at their first comma, as the authors' code does."""
    encoding: str | None = None
    """The text encoding of the term lists and the tree, if not UTF-8."""
    first_year: Year | None = None
    """The first publication year."""
    last_year: Year | None = None
    """The last publication year, inclusive. NLM has assigned headings automatically since April 2022."""
    api_url: str = Field(default="https://eutils.ncbi.nlm.nih.gov/entrez/eutils", pattern="^https?://")
    """The URL of E-utilities."""

    @model_validator(mode="after")
    def _check_years(self) -> Self:
        if self.first_year and self.last_year and self.first_year > self.last_year:
            raise ValueError(f"first_year ({self.first_year}) must not be after last_year ({self.last_year})")
        return self


class PubMedSource(PubMedSearch):
    kind: Literal["pubmed"] = "pubmed"
    route: Literal["api", "baseline"] = "api"
    """How to fetch when there are no files: E-utilities, or the baseline and update files."""
    files: list[str] = Field(default_factory=list)
    """PubMed XML or MEDLINE text: files, directories or patterns. With any, nothing is fetched."""
    baseline_url: str = Field(default="https://ftp.ncbi.nlm.nih.gov/pubmed", pattern="^https?://")
    """The URL of the baseline and update files."""
    updates: bool = True
    """Fetch the update files as well as the baseline."""
    tree: str | None = None
    """A file of MeSH tree numbers for exploding the headings in files, instead of those of 2016."""
    min_symptom_articles: PositiveInt = 1
    """Drop symptoms found in fewer articles, with or without a disease."""
    sample: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The probability that an article is kept."""
    seed: NonNegativeInt = 0
    """The seed of the sample."""

    @model_validator(mode="after")
    def _check_tree(self) -> Self:
        if self.tree and self.uses_api:
            raise ValueError("tree applies to files only: E-utilities explodes terms by its own tree")
        return self

    @property
    def uses_api(self) -> bool:
        return self.route == "api" and not self.files
