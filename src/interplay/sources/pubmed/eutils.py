"""Every PMID of every term, through NCBI's E-utilities."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import requests
from lxml import etree
from numpy.typing import NDArray
from platformdirs import user_cache_path

from interplay.io.download import redact_url
from interplay.io.files import PathLike
from interplay.io.retries import (
    RESUME_HINT,
    TIMEOUT_S,
    TransientError,
    call_with_retries,
    raise_for_transient_status,
    wait_for_rate_limit,
)
from interplay.runtime.errors import InputError
from interplay.runtime.progress import log_progress
from interplay.settings.pubmed import PubMedSearch
from interplay.sources.paths import hash_text
from interplay.sources.pubmed.articles import Articles, Mentions
from interplay.sources.pubmed.terms import Term, TermList, load_term_lists
from interplay.sources.requirements import MISSING_NCBI_EMAIL, get_variable
from interplay.sources.response_cache import ResponseCache, open_response_cache

logger = logging.getLogger(__name__)

# One query returns no more, however it is paged.
MAX_RESULTS = 9_999
# PubMed is reported to drop silently a range whose bound has too many digits; eight are known to work.
MAX_PMID = 99_999_999
# Slightly below NCBI's limits of 3 and 10 requests a second, because network jitter bunches requests.
INTERVAL_S, INTERVAL_WITH_KEY_S = 0.37, 0.11
# The tolerated relative difference between a term's count and its slices, since PubMed changes daily.
MAX_DRIFT = 0.001


def search_articles(settings: PubMedSearch, cache_path: PathLike) -> Articles:
    """Search for each term. Responses are cached at `cache_path`, so no query is sent twice."""
    term_lists, tally = load_term_lists(settings)
    with open_response_cache(cache_path, settings.api_url) as cache, requests.Session() as session:
        client = _Client(settings, cache, session)
        symptoms, diseases = map(client.find_mentions, term_lists)
    return Articles(symptoms, diseases, tally | client.tally)


def parse_search_response(body: bytes) -> dict[str, Any]:
    """Return the `count` and `pmids` of an ESearch response, and whether any were `found` under a heading."""
    root = _parse_response(body)
    try:
        count = int(root.findtext("Count", ""))  # The root's own: a TranslationStack holds other counts.
        pmids = [int(element.text or "") for element in root.iterfind("IdList/Id")]
    except ValueError:
        raise TransientError("the response has no count or no valid PMIDs") from None
    if count < 0 or not all(0 < pmid <= MAX_PMID for pmid in pmids):
        raise TransientError("the response has numbers out of range")
    # PubMed may search for an unknown heading as free text, and those hits do not count.
    is_free_text = "[all fields]" in root.findtext("QueryTranslation", "").lower()
    is_unknown = bool(root.xpath("ErrorList/PhraseNotFound | WarningList/QuotedPhraseNotFound"))
    return {"count": count, "pmids": pmids, "found": count > 0 and not (is_free_text or is_unknown)}


@dataclass
class _Client:
    settings: PubMedSearch
    cache: ResponseCache
    session: requests.Session
    tally: Counter[str] = field(default_factory=Counter)

    def find_mentions(self, term_list: TermList) -> Mentions:
        terms = log_progress(term_list.terms, term_list.side, len(term_list.terms))
        pmid_arrays = [self.find_term_pmids(term, term_list) for term in terms]
        codes = np.repeat(np.arange(len(pmid_arrays), dtype=np.int32), list(map(len, pmid_arrays)))
        return Mentions(term_list.labels, np.concatenate(pmid_arrays), codes)

    def find_term_pmids(self, term: Term, term_list: TermList) -> NDArray[np.int32]:
        tag = ("majr" if term_list.major_only else "mh") + ("" if term_list.explode else ":noexp")
        first_year, last_year = self.settings.first_year, self.settings.last_year
        year_limit = f" AND {first_year or 1000}:{last_year or 3000}[dp]" if first_year or last_year else ""
        for name in self.iterate_names(term):
            query = f'"{name}"[{tag}]{year_limit}'
            if self.get_page(query)["found"]:
                if name != term.name:
                    logger.info("%r is searched under its current name, %r", term.name, name)
                    self.tally[f"{term_list.side} found under another name"] += 1
                return self.fetch_all_pmids(query)
        logger.warning("PubMed finds nothing under %r", term.name)
        self.tally[f"{term_list.side} for which PubMed finds nothing"] += 1
        return np.empty(0, np.int32)

    def iterate_names(self, term: Term) -> Iterator[str]:
        """Yield the known names and then, if none has matched, the name that the MeSH database has now."""
        yield from term.names
        if term.mesh_id:
            yield from self.cache.fetch_cached_value(
                f"name {term.mesh_id}", partial(self.fetch_name, term.mesh_id)
            )

    def fetch_name(self, mesh_id: str) -> list[str]:
        """The current name of a descriptor, or no name if it was deleted."""
        query = {"db": "mesh", "term": f"{mesh_id}[MHUI]"}
        uid = self.send_request("esearch", query, _parse_response).findtext("IdList/Id")
        if not uid:
            return []
        summary = self.send_request("esummary", {"db": "mesh", "id": uid}, _parse_response)
        return [str(name) for name in summary.xpath('DocSum/Item[@Name="DS_MeshTerms"]/Item[1]/text()')]

    def fetch_all_pmids(self, query: str) -> NDArray[np.int32]:
        """The PMIDs of a query of any size, verified against its count."""
        # Cached slices may be weeks older than the others, so a term that fails is refetched once.
        for _ in range(2):
            page = self.get_page(query)
            pmids = np.unique(np.array(self.fetch_slices(query, page, 1, MAX_PMID), np.int32))
            drift = abs(len(pmids) - page["count"])
            if drift <= MAX_DRIFT * page["count"]:
                if drift:
                    self.tally["PMIDs gained or lost while a term was fetched"] += drift
                return pmids
            self.cache.delete_prefix(query)
        raise InputError(
            f"PubMed counts {page['count']:,} articles for {query}, but its slices hold {len(pmids):,}; "
            "run again later, or use the baseline route"
        )

    def fetch_slices(self, query: str, page: dict[str, Any], low: int, high: int) -> list[int]:
        """The PMIDs from `low` to `high` inclusive, of which `page` holds the count and a sample."""
        if page["count"] <= MAX_RESULTS:
            return page["pmids"]
        # The bounds end at the highest PMID seen, so that no request is spent on the empty range above it.
        slice_count = min(MAX_RESULTS, page["count"] // MAX_RESULTS + 1)
        bounds = np.linspace(low - 1, max(page["pmids"]), slice_count + 1).astype(int)
        pmids = []
        for previous, last in pairwise([*bounds[:-1].tolist(), high]):
            slice_page = self.get_page(f"{query} AND {previous + 1}:{last}[UID]")
            if not all(previous < pmid <= last for pmid in slice_page["pmids"]):
                self.cache.delete_prefix(query)
                raise InputError(f"PubMed ignored a range of PMIDs for {query}; use the baseline route")
            pmids += self.fetch_slices(query, slice_page, previous + 1, last)
        return pmids

    def get_page(self, query: str) -> dict[str, Any]:
        parameters = {"db": "pubmed", "term": query, "retmax": MAX_RESULTS}
        return self.cache.fetch_cached_value(
            query, partial(self.send_request, "esearch", parameters, _parse_full_page)
        )

    def send_request(self, utility: str, parameters: dict[str, Any], parse: Callable[[bytes], Any]) -> Any:
        email, api_key = get_variable("NCBI_EMAIL"), get_variable("NCBI_API_KEY")
        if not email:
            raise InputError(MISSING_NCBI_EMAIL)
        url = f"{self.settings.api_url.rstrip('/')}/{utility}.fcgi"
        lock_path = user_cache_path("interplay") / f"pace-{hash_text(urlsplit(url).netloc)}"
        form = parameters | {"tool": "interplay", "email": email, "api_key": api_key or None}

        def run_attempt() -> Any:
            wait_for_rate_limit(lock_path, INTERVAL_WITH_KEY_S if api_key else INTERVAL_S)
            # POST has no length limit, and keeps the key out of the URL.
            response = self.session.post(url, form, timeout=TIMEOUT_S)
            _check_status(response, url)
            try:
                return parse(response.content)
            except TransientError as error:  # A response may echo the key.
                message = str(error).replace(api_key, "(key)") if api_key else str(error)
                one_line = " ".join(message.split())[:200]
                raise TransientError(repr(one_line)[1:-1]) from None

        return call_with_retries(run_attempt, f"PubMed, {parameters.get('term', utility)}")


def _check_status(response: requests.Response, url: str) -> None:
    raise_for_transient_status(response.status_code, response.headers)
    if response.ok:
        return
    if "api key invalid" in response.text.lower():
        raise InputError("NCBI rejects the key in NCBI_API_KEY; correct it, or unset it")
    if response.status_code == 400:  # Transient backend faults have this status too.
        raise TransientError("HTTP 400")
    raise InputError(f"{redact_url(url)}: HTTP {response.status_code}. {RESUME_HINT}")


def _parse_response(body: bytes) -> Any:
    try:
        root = etree.fromstring(body, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        raise TransientError(f"the response is not XML: {body.decode(errors='replace')}") from None
    if (message := root.findtext("ERROR")) is not None:
        raise TransientError(f"PubMed says: {message}")
    if root.tag not in ("eSearchResult", "eSummaryResult"):
        raise TransientError(f"the response has the unexpected root <{root.tag}>")
    return root


def _parse_full_page(body: bytes) -> dict[str, Any]:
    page = parse_search_response(body)
    if (listed_count := len(set(page["pmids"]))) != min(page["count"], MAX_RESULTS):
        raise TransientError(f"the response counts {page['count']:,} PMIDs and lists {listed_count:,}")
    return page
