import base64
import random
import time
import traceback

import pytest
from fake_servers import FileServer, Reply

from interplay.io.download import download_file
from interplay.io.retries import MAX_ATTEMPTS
from interplay.runtime.errors import InputError

CONTENT = random.Random(0).randbytes(1 << 20)


@pytest.fixture(name="waits", autouse=True)
def record_waits(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    return waits


@pytest.fixture(name="server")
def start_server():
    with FileServer({"file": CONTENT}) as server:
        yield server


@pytest.fixture
def download_content(server, tmp_path):
    def run_download():
        download_file(f"{server.url}/file", tmp_path / "new" / "file")
        return (tmp_path / "new" / "file").read_bytes()

    return run_download


def inject_faults(server, faults):
    """Apply one fault to each of the next requests: an HTTP status or the name of a broken response."""
    pending = list(faults)

    def build_reply(request):
        match pending.pop(0) if pending else None:
            case "truncated":
                return server.build_reply(request)._replace(truncated=True)
            case "range ignored":
                return server.build_reply(request._replace(headers={}))
            case "wrong range":
                return server.build_reply(request._replace(headers=request.headers | {"Range": "bytes=0-"}))
            case int(status):
                return Reply(status, "an error page")

    server.fault = build_reply


@pytest.fixture(name="interrupted")
def interrupt_download(server, download_content, tmp_path):
    inject_faults(server, ["truncated"] + [503] * (MAX_ATTEMPTS - 1))
    with pytest.raises(InputError, match="run again to resume"):
        download_content()
    assert not (tmp_path / "new" / "file").exists()


def test_download_skips_existing_file(server, download_content):
    assert download_content() == download_content() == CONTENT
    assert len(server.requests) == 1


def test_download_resumes_with_range_request(server, download_content, interrupted):
    assert download_content() == CONTENT
    assert server.requests[-1].headers["Range"] == f"bytes={len(CONTENT) // 2}-"


def test_download_restarts_if_remote_file_changed(server, download_content, interrupted):
    server.files["file"] = CONTENT[::-1]
    assert download_content() == CONTENT[::-1]


def test_download_accepts_complete_partial_file(server, download_content, interrupted, tmp_path):
    (tmp_path / "new" / ".file.part").write_bytes(CONTENT)
    assert download_content() == CONTENT
    assert len(server.requests) == MAX_ATTEMPTS + 1


@pytest.mark.parametrize("second_fault", ["truncated", "range ignored", "wrong range", 500, 429])
def test_download_retries_after_transient_errors(server, download_content, second_fault):
    inject_faults(server, ["truncated", second_fault])
    assert download_content() == CONTENT


@pytest.mark.parametrize(("retry_after", "expected"), [("5", [5, 5, 5, 8, 16]), ("soon", [1, 2, 4, 8, 16])])
def test_backoff_is_bounded_and_logged(server, download_content, waits, caplog, retry_after, expected):
    server.fault = lambda request: Reply(429, "", [("Retry-After", retry_after)])
    with pytest.raises(InputError, match=r"6 times \(HTTP 429\)"):
        download_content()
    assert waits == expected
    assert caplog.messages[-1].endswith("HTTP 429; retrying in 16 s")


@pytest.mark.parametrize(
    ("reply", "message"),
    [(Reply(404), "HTTP 404"), (Reply(429, "", [("Retry-After", 86_400)]), "24 h 0 min")],
)
def test_permanent_error_and_long_wait_are_not_retried(server, download_content, reply, message):
    server.queue_replies(reply)
    with pytest.raises(InputError, match=message):
        download_content()
    assert len(server.requests) == 1


def test_download_rejects_invalid_url(tmp_path):
    with pytest.raises(InputError, match="not a valid http or https URL"):
        download_file("http://", tmp_path / "file")


def test_errors_omit_password_and_query(server, tmp_path, caplog):
    inject_faults(server, ["truncated", 503, 403])
    url = server.url.replace("//", "//user:hush@") + "/file?key=hush"
    with pytest.raises(InputError, match="HTTP 403") as caught:
        download_file(url, tmp_path / "file")
    assert len(caplog.messages) == 2
    assert "hush" not in caplog.text + "".join(traceback.format_exception(caught.value))
    assert server.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"user:hush").decode()
