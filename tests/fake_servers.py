"""Fake file, PubMed and Spotify servers on loopback, with their documented caps, paging and errors.

They share no code with the package, and all that they serve is synthetic.
"""

import base64
import gzip
import hashlib
import json
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.sax.saxutils import escape

import requests

NCBI_KEY = "0123456789abcdef0123456789abcdef0123"
CLIENT_ID, CLIENT_SECRET = "fake-id", "fake-secret"
TOKEN_PREFIX = "fake-token"


def set_keys(monkeypatch, directory):
    """The keys that the fake servers accept, instead of any real ones."""
    monkeypatch.delenv("SPOTIFY_ACCESS_TOKEN", raising=False)
    monkeypatch.delenv("SPOTIPY_REDIRECT_URI", raising=False)
    monkeypatch.setenv("NCBI_EMAIL", "tests@example.org")
    monkeypatch.setenv("NCBI_API_KEY", NCBI_KEY)
    monkeypatch.setenv("SPOTIPY_CLIENT_ID", CLIENT_ID)
    monkeypatch.setenv("SPOTIPY_CLIENT_SECRET", CLIENT_SECRET)
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class Request(NamedTuple):
    path: str
    params: dict
    headers: dict


class Reply(NamedTuple):
    """A body is bytes, text or a JSON object. Status 0 closes the connection without a reply."""

    status: int
    body: object = ""
    headers: tuple = ()
    truncated: bool = False


class Server(ThreadingHTTPServer):
    """`fault(request)` may give a Reply instead of the true one. `served` lists the true successes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.served = [], []
        self.fault = lambda request: None
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def queue_replies(self, *replies, path=""):
        """Give these replies to the next requests whose path holds `path`."""
        pending = list(replies)
        self.fault = lambda request: pending.pop(0) if pending and path in request.path else None

    def dispatch_request(self, request):
        with self.lock:
            self.requests.append(request)
            if reply := self.fault(request):
                return reply
            reply = self.build_reply(request)
            if reply.status == 200:
                self.served.append((request.path, *sorted(request.params.items())))
            return reply

    def handle_error(self, request, client_address):
        """Some tests kill the client."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        params = dict(parse_qsl(url.query) + parse_qsl(form))
        status, body, headers, truncated = self.server.dispatch_request(
            Request(url.path, params, dict(self.headers))
        )
        if not status:
            self.close_connection = True
            return
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in [("Content-Length", len(body)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if truncated else body)
        self.close_connection = truncated

    do_POST = do_GET

    def log_message(self, *_):
        pass


class FileServer(Server):
    """Static files with range requests, and NLM's directory listings and MD5 files."""

    def __init__(self, files):
        super().__init__()
        self.files = files

    def build_reply(self, request):
        name = request.path.lstrip("/")
        if name.endswith("/"):
            children = [file.removeprefix(name) for file in self.files if file.startswith(name)]
            links = (f'<a href="{file}{end}">{file}{end}</a>' for file in children for end in ("", ".md5"))
            return Reply(200, f"<html><pre>{' '.join(links)}</pre></html>")
        if (content := self.files.get(name.removesuffix(".md5"))) is None:
            return Reply(404)
        digest, size = hashlib.md5(content).hexdigest(), len(content)
        if name.endswith(".md5"):
            return Reply(200, f"MD5({name.split('/')[-1][:-4]})= {digest}\n")
        if request.headers.get("If-Range") != f'"{digest}"':
            return Reply(200, content, [("ETag", f'"{digest}"')])
        start = int(re.search(r"\d+", request.headers["Range"])[0])
        if start >= size:
            return Reply(416, "", [("Content-Range", f"bytes */{size}")])
        return Reply(206, content[start:], [("Content-Range", f"bytes {start}-{size - 1}/{size}")])


# PubMed. An article is a list of (name, star), where a star is "", "descriptor" or "qualifier".

MESH = {
    "Pain": ("D010146", "C23.888.592"),
    "Headache": ("D006261", "C23.888.592.441"),
    "Fever": ("D005334", "C23.888.119"),
    "Hearing Loss, Sudden": ("D003639", "C09.218.458.900"),
    "Hearing Loss": ("D034381", "C09.218.458"),
    "Hypoxia": ("D000860", "C23.888.852.079"),
    "Obesity": ("D009765", "C18.654"),
    "Neoplasms": ("D009369", "C04"),
    "Lung Neoplasms": ("D008175", "C04.588"),
    "Sjogren's Syndrome": ("D012859", "C05.550"),
    "Wounds and Injuries": ("D014947", "C26"),
    "Influenza, Human": ("D007251", "C01.748"),
    "Humans": ("D006801", "B01.050"),
}
SYMPTOMS = ["Pain", "Fever", "Hearing Loss, Sudden", "Obesity"]
DISEASES = ["Obesity", "Neoplasms", "Sjogren's Syndrome", "Wounds and Injuries", "Influenza, Human"]


def generate_articles(count, seed=0):
    rng = random.Random(seed)
    return {
        pmid: [(name, rng.choice(["", "descriptor", "qualifier"])) for name in rng.sample(list(MESH), 5)]
        for pmid in rng.sample(range(1, 40_000_000), count)
    }


def write_terms(directory):
    """The lists, as settings."""
    for side, names in {"symptoms": SYMPTOMS, "diseases": DISEASES}.items():
        (directory / f"{side}.txt").write_text("\n".join(names))
    return {side: str(directory / f"{side}.txt") for side in ("symptoms", "diseases")}


def write_tree(directory):
    rows = "".join(f"{mesh_id}\t{name}\t{tree_number}\n" for name, (mesh_id, tree_number) in MESH.items())
    (directory / "tree.tsv").write_text(f"mesh_id\tmesh_name\tmesh_tree_number\n{rows}")
    return str(directory / "tree.tsv")


def build_pubmed_xml(articles, deleted=(), years=None):
    """A PMID may be given as (PMID, version). `years` gives a PMID its print and electronic year."""

    def format_pmid(pmid):
        number, version = pmid if isinstance(pmid, tuple) else (pmid, 1)
        return f'<PMID Version="{version}">{number}</PMID>'

    def format_heading(name, star):
        flags = {part: ' MajorTopicYN="Y"' * (star == part) for part in ("descriptor", "qualifier")}
        return (
            f'<MeshHeading><DescriptorName UI="{MESH[name][0]}"{flags["descriptor"]}>{escape(name)}'
            '</DescriptorName><QualifierName UI="Q000175" MajorTopicYN="N">diagnosis</QualifierName>'
            f'<QualifierName UI="Q000628"{flags["qualifier"]}>therapy</QualifierName></MeshHeading>'
        )

    def format_dates(print_year=None, electronic_year=None):
        dates = f"<Journal><JournalIssue><PubDate><MedlineDate>{print_year} Jan-Feb</MedlineDate></PubDate>"
        dates = f"{dates}</JournalIssue></Journal>" if print_year else ""
        return dates + (
            f"<ArticleDate><Year>{electronic_year}</Year></ArticleDate>" if electronic_year else ""
        )

    records = [
        f"<PubmedArticle><MedlineCitation>{format_pmid(pmid)}"
        f"<Article>{format_dates(*(years or {}).get(pmid, ()))}</Article><CommentsCorrectionsList>"
        f"<CommentsCorrections>{format_pmid(7)}</CommentsCorrections></CommentsCorrectionsList>"
        f"<MeshHeadingList>{''.join(format_heading(*pair) for pair in headings)}</MeshHeadingList>"
        "</MedlineCitation></PubmedArticle>"
        for pmid, headings in articles.items()
    ]
    if deleted:
        records.append(f"<DeleteCitation>{''.join(map(format_pmid, deleted))}</DeleteCitation>")
    doctype = '<!DOCTYPE PubmedArticleSet SYSTEM "pubmed_250101.dtd">'
    lines = ['<?xml version="1.0" encoding="utf-8"?>', doctype, "<PubmedArticleSet>", *records]
    return "\n".join([*lines, "</PubmedArticleSet>"]).encode()


def build_baseline_files(articles):
    """Baseline and update files that leave just these articles, after revisions and deletions."""
    pmids = list(articles)
    stale = [("Fever", "descriptor"), ("Neoplasms", "descriptor")]
    revised, deleted = pmids[::3], range(40_000_001, 40_000_011)
    first = articles | dict.fromkeys([*revised, *deleted], stale)
    halves = [dict(list(first.items())[start::2]) for start in (0, 1)]
    contents = {
        "baseline/pubmed26n0001.xml.gz": build_pubmed_xml(halves[0]),
        "baseline/pubmed26n0002.xml.gz": build_pubmed_xml(halves[1]),
        "updatefiles/pubmed26n0003.xml.gz": build_pubmed_xml(
            {pmid: articles[pmid] for pmid in revised}, deleted
        ),
    }
    return {name: gzip.compress(content, 1) for name, content in contents.items()}


class FakeEUtilities(Server):
    """ESearch and ESummary. With `rate_limited` off, a test need not wait between requests.

    `years` gives a PMID its print and electronic year. `renamed` maps a name in MESH to its current name.
    """

    def __init__(self, articles, rate_limited=True):
        super().__init__()
        self.articles, self.rate_limited, self.years, self.renamed = articles, rate_limited, {}, {}
        self.request_times, self.throttled_count = [], 0

    def build_reply(self, request):
        params = request.params
        key = params.get("api_key")
        if request.path not in ("/esearch.fcgi", "/esummary.fcgi"):
            return Reply(404)
        if key not in (None, NCBI_KEY):
            return Reply(400, {"error": "API key invalid", "api-key": key, "type": "invalid"})
        self.request_times.append(now := time.monotonic())
        if self.rate_limited and sum(request_time > now - 1 for request_time in self.request_times) > (
            10 if key else 3
        ):
            self.throttled_count += 1
            return Reply(429, {"error": "API rate limit exceeded", "api-key": key})
        if params.get("db") == "mesh":
            return self.build_mesh_reply(params)
        start = int(params.get("retstart", 0))
        if start > 9998 or params.get("db") != "pubmed":
            return self.build_error(
                "Search Backend failed: Exception:\n'retstart' cannot be larger than 9998."
            )

        matches = self.find_pmids(params["term"])
        warning = "<WarningList><QuotedPhraseNotFound>x</QuotedPhraseNotFound></WarningList>"
        page = (matches or [])[:9999][start:][: int(params.get("retmax", 20))]
        return Reply(
            200,
            f"<eSearchResult><Count>{len(matches or [])}</Count><RetMax>{len(page)}</RetMax>"
            f"<IdList>{''.join(f'<Id>{pmid}</Id>' for pmid in page)}</IdList>"
            "<TranslationStack><TermSet><Count>123456</Count></TermSet></TranslationStack>"
            f"<QueryTranslation>{escape(params['term'])}</QueryTranslation>"
            f"{warning if matches is None else ''}</eSearchResult>",
        )

    def build_mesh_reply(self, params):
        """The MeSH database is searched by `ID[MHUI]`, and summarizes only its own numeric UIDs."""
        uids = {f"{mesh_id}[MHUI]": f"68{mesh_id[1:]}" for mesh_id, _ in MESH.values()}
        if "term" in params:
            listed = f"<Id>{uids[params['term']]}</Id>" if params["term"] in uids else ""
            return Reply(200, f"<eSearchResult><IdList>{listed}</IdList></eSearchResult>")
        [name] = [name for name, (mesh_id, _) in MESH.items() if params["id"] == f"68{mesh_id[1:]}"]
        items = f"<Item>{escape(self.renamed.get(name, name))}</Item><Item>An entry term</Item>"
        summary = f'<DocSum><Item Name="DS_MeshTerms" Type="List">{items}</Item></DocSum>'
        return Reply(200, f"<eSummaryResult>{summary}</eSummaryResult>")

    def find_pmids(self, term):
        """The PMIDs, newest first, or None unless the term is a current name. A MeSH ID is not one."""
        pattern = r'"?(.+?)"?\[(majr|mh)(:noexp)?\](?: AND (\d+):(\d+)\[dp\])?(?: AND (\d+):(\d+)\[UID\])?'
        name, tag, noexp, first_year, last_year, low, high = re.fullmatch(pattern, term).groups()
        tree_numbers = {self.renamed.get(known, known): number for known, (_, number) in MESH.items()}
        if (root := tree_numbers.get(name)) is None:
            return None
        names = {
            known
            for known, (_, number) in MESH.items()
            if number == root or (not noexp and number.startswith(f"{root}."))
        }
        # PubMed silently drops a range with a long bound.
        pmid_range = range(int(low), int(high) + 1) if high and len(high) <= 8 else range(10**10)

        def is_match(pmid, headings):
            years = self.years.get(pmid, ())
            if first_year and not any(int(first_year) <= year <= int(last_year) for year in years):
                return False
            return pmid in pmid_range and any(
                name in names and (star or tag == "mh") for name, star in headings
            )

        return sorted((pmid for pmid in self.articles if is_match(pmid, self.articles[pmid])), reverse=True)

    @staticmethod
    def build_error(text):
        return Reply(200, f"<eSearchResult><ERROR>{escape(text)}</ERROR></eSearchResult>")


# Spotify. A playlist is a list of entries: a list of artists, "episode", "local" or None.


def generate_playlists(count, max_length=130, artist_count=12, seed=0):
    rng = random.Random(seed)
    names = [f"Artist {number}" for number in range(artist_count - 1)] + ["Crosby, Stills & Nash"]

    def generate_entry():
        if rng.random() < 0.1:
            return rng.choice([None, "episode", "local"])
        return rng.sample(names, rng.choice([1, 1, 1, 2]))

    return {
        f"{number:022}": [generate_entry() for _ in range(rng.randrange(max_length))]
        for number in range(count)
    }


class FakeSpotify(Server):
    """OAuth, search and playlist items.

    results: each query's playlist ids, with None for those that Spotify hides.
    denied: the HTTP status of each playlist that cannot be read.
    fields: the names under which an entry holds its track.
    quota: the number of requests that the account has left.
    requires_user: whether playlist items need a user's token, and not an app's.
    """

    def __init__(self, playlists, results, denied=(), fields=("item",)):
        super().__init__()
        self.playlists, self.results, self.denied, self.fields = playlists, results, dict(denied), fields
        self.quota, self.max_page_size, self.requires_user = float("inf"), 50, True
        self.app_tokens, self.user_tokens, self.refresh_tokens, self.codes = set(), set(), set(), {}
        self.token_lifetime_s = 3600
        self.settings = {"api_url": f"{self.url}/v1", "token_url": f"{self.url}/token", "queries": [*results]}

    def build_reply(self, request):
        if request.path == "/authorize":
            return self.authorize_user(request.params)
        authorization = request.headers.get("Authorization", "")
        if request.path == "/token":
            return self.issue_token(request.params, authorization)
        token = authorization.removeprefix("Bearer ")
        if token not in self.app_tokens | self.user_tokens:
            return self.build_error(401)
        if self.quota <= 0:
            return self.build_error(429, wait_s=54_000, reason="QUOTA_EXCEEDED")
        self.quota -= 1

        limit, offset = int(request.params.get("limit", 5)), int(request.params.get("offset", 0))
        if request.path == "/v1/search":
            if limit > 10 or offset + limit > 1000 or request.params["type"] != "playlist":
                return self.build_error(400)
            results = [key and {"id": key, "type": "playlist"} for key in self.results[request.params["q"]]]
            return Reply(200, {"playlists": self.build_page(request, results, offset, limit)})
        key, resource = re.fullmatch(r"/v1/playlists/(\w+)/(\w+)", request.path).groups()
        if self.requires_user and token not in self.user_tokens:
            return self.build_error(401, message="Valid user authentication required")
        if status := 403 if resource != "items" else 400 if limit > 50 else self.denied.get(key):
            return self.build_error(status)
        entries = [self.build_entry(entry) for entry in self.playlists[key]]
        return Reply(200, self.build_page(request, entries, offset, min(limit, self.max_page_size)))

    def authorize_user(self, params):
        """The user consents at once. Spotify rejects `localhost` in a redirect URI."""
        has_scope = "playlist-read-private" in params.get("scope", "").split()
        is_loopback = params["redirect_uri"].startswith("http://127.0.0.1:")
        if not (params["client_id"] == CLIENT_ID and has_scope and is_loopback):
            return Reply(400, "INVALID_CLIENT")
        code = f"code-{len(self.requests)}"
        self.codes[code] = params["redirect_uri"]
        query = urlencode({"code": code, "state": params.get("state", "")})
        return Reply(302, "", [("Location", f"{params['redirect_uri']}?{query}")])

    def issue_token(self, params, authorization):
        if authorization != f"Basic {base64.b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}":
            return Reply(400, {"error": "invalid_client", "error_description": "Invalid client"})
        token = f"{TOKEN_PREFIX}-{len(self.requests)}"
        body = {"access_token": token, "token_type": "Bearer", "expires_in": self.token_lifetime_s}
        if params["grant_type"] == "client_credentials":
            self.app_tokens.add(token)
            return Reply(200, body)
        if params["grant_type"] == "refresh_token":
            is_valid = params["refresh_token"] in self.refresh_tokens
        else:  # A code is valid once, with the redirect URI of its login.
            is_valid = self.codes.pop(params["code"], None) == params["redirect_uri"]
            body["refresh_token"] = f"{token}-refresh"
        if not is_valid:
            return Reply(400, {"error": "invalid_grant", "error_description": "Invalid grant"})
        self.user_tokens.add(token)
        self.refresh_tokens.add(f"{token}-refresh")
        return Reply(200, body)

    def build_page(self, request, items, offset, limit):
        query = urlencode(request.params | {"offset": offset + limit, "limit": limit})
        next_url = f"{self.url}{request.path}?{query}" if offset + limit < len(items) else None
        page = items[offset : offset + limit]
        return {"items": page, "next": next_url, "offset": offset, "limit": limit, "total": len(items)}

    def build_entry(self, entry):
        item = None
        if entry == "episode":
            item = {"type": "episode", "track": False, "artists": [{"name": "A show"}]}
        elif entry:
            names = ["Garage band"] if entry == "local" else entry
            item = {"type": "track", "track": True, "artists": [{"name": name, "id": None} for name in names]}
        return {"is_local": entry == "local", **dict.fromkeys(self.fields, item)}

    @staticmethod
    def build_error(status, wait_s=None, **fields):
        headers = [("Retry-After", wait_s)] if wait_s else []
        return Reply(status, {"error": {"status": status, "message": "Refused", **fields}}, headers)


def visit_login_page(prompt):
    """Act as the user of a headless login: open the URL in `prompt`, and return that of the redirect."""
    url = re.search(r"http://127\.0\.0\.1\S+", prompt)[0]
    return requests.get(url, allow_redirects=False, timeout=60).headers["Location"]
