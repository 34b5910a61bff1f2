"""The guard of Dagster's UI. `faults/test_under_kp_up.py` tries it on the real server."""

import pytest
from starlette.datastructures import Headers

from knowledge_pipeline.hosting.webserver import is_trusted
from knowledge_pipeline.settings import Settings

OWN = "127.0.0.1:3000"
PROXIES = Settings(ui_hosts="https://Dagster.example.org/, tools.example.org:8443").proxy_hosts


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"host": OWN}, True),
        ({"host": "localhost:4000", "origin": "http://localhost:4000"}, True),  # an SSH tunnel
        ({"host": "[::1]"}, True),
        ({"host": "dagster.example.org", "origin": "https://dagster.example.org"}, True),
        ({"host": OWN, "origin": "https://tools.example.org:8443"}, True),  # a proxy that rewrites `Host`
        ({"host": OWN, "sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, True),  # a link
        ({}, False),
        ({"host": "other.example:3000"}, False),
        ({"host": "other.example:3000", "origin": "http://other.example:3000"}, False),
        ({"host": "localhost.other.example"}, False),
        ({"host": OWN, "origin": "http://other.example"}, False),
        ({"host": OWN, "origin": "http://127.0.0.1:8888"}, False),
        ({"host": OWN, "origin": "https://tools.example.org"}, False),
        ({"host": OWN, "origin": "null"}, False),
        ({"host": OWN, "sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, False),
        ({"host": OWN, "sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, False),
    ],
    ids=str,
)
def test_only_the_uis_own_pages_links_and_named_proxies_are_trusted(headers, expected):
    assert is_trusted("/runs", Headers(headers), PROXIES) == expected


@pytest.mark.parametrize("path", ["/graphql", "/graphql/", "/report_asset_materialization/index"])
def test_a_foreign_link_cannot_lead_to_the_api(path):
    link = {"host": OWN, "sec-fetch-dest": "document"}
    sites = ("cross-site", "same-site", "none")
    assert [is_trusted(path, Headers(link | {"sec-fetch-site": site}), []) for site in sites] == [False, False, True]
