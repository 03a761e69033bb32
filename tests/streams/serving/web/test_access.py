import socket

import pytest

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.streams.serving.web import server
from ebbwatch.streams.serving.web.access import Access, Refusal
from ebbwatch.streams.settings import load_settings
from ebbwatch.streams.settings.serving import WebOptions


def status_of(check, header):
    try:
        check(header)
    except Refusal as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize(
    ("address", "options", "authorization", "status"),
    [
        ("127.0.0.1", {}, "", 200),
        ("::1", {}, "", 200),
        ("0.0.0.0", {}, "", 403),
        ("::", {}, "Bearer ", 403),
        ("192.0.2.1", {}, "Bearer None", 403),
        ("127.0.0.1", {"web_url": "https://ebbwatch.example"}, "", 403),
        ("0.0.0.0", {"web_url": "http://localhost:6066"}, "", 403),
        ("0.0.0.0", {"web_token": ""}, "Bearer ", 403),
        ("0.0.0.0", {"web_token": "right"}, "Bearer right", 200),
        ("0.0.0.0", {"web_token": "right"}, "bearer right", 200),
        ("0.0.0.0", {"web_token": "right"}, "Bearer rïght\udcff", 401),
        ("0.0.0.0", {"web_token": "right"}, "Basic right", 401),
        ("127.0.0.1", {"web_token": "right"}, "", 401),
    ],
)
def test_subscriber_data_needs_a_token_beyond_loopback_and_wherever_one_is_set(address, options, authorization, status):
    assert status_of(Access(address, WebOptions(**options)).check_subscriber_data, authorization) == status


@pytest.mark.parametrize(
    ("address", "host", "status"),
    [
        ("127.0.0.1", "localhost:6066", 200),
        ("127.0.0.1", "[::1]:6066", 200),
        ("127.0.0.1", "Proxy.example", 200),
        ("127.0.0.1", "other.example:6066", 403),
        ("127.0.0.1", "127.0.0.1.other.example", 403),
        ("127.0.0.1", "[", 403),
        ("127.0.0.1", "", 403),
        ("0.0.0.0", "other.example", 200),
    ],
)
def test_on_loopback_a_foreign_host_is_refused(address, host, status):
    assert status_of(Access(address, WebOptions(web_url="https://proxy.example")).check_host, host) == status


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with server.listening_socket(WebOptions(web_port=0)) as first:
        address, port = first.getsockname()
        monkeypatch.setattr(server, "DEFAULT_WEB_PORT", port)
        with server.listening_socket(WebOptions()) as second:
            assert second.getsockname()[0] == address == "127.0.0.1"
            assert second.getsockname()[1] != port
        with pytest.raises(EbbwatchError, match=f"port {port}: address already in use"):
            server.listening_socket(WebOptions(web_port=port))


def test_a_worker_that_listens_everywhere_is_reached_by_its_machines_name():
    assert server.url_of("0.0.0.0", 80) == f"http://{socket.gethostname()}:80"
    assert server.url_of("::1", 80) == "http://[::1]:80"


@pytest.mark.parametrize("given", [{"web_token": "s3cret\n"}, {"web_url": "http://me:s3cret@localhost"}])
def test_a_bad_token_or_url_is_refused_without_being_quoted(given):
    with pytest.raises(InputError) as refusal:
        load_settings(None, given)

    assert "s3cret" not in str(refusal.value)
