"""Schemathesis against the published spec: no 500, and every reply is as the spec says."""

import schemathesis
from hypothesis import settings as hypothesis_settings
from schemathesis.specs.openapi import checks

from ocrserve.app import create_app
from tests.support.documents import numbered_png

EXAMPLES = 40
PAGE = numbered_png(7)


def no_internal_error(ctx, response, case):
    assert response.status_code != 500, response.text


CHECKS = [
    no_internal_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]

schema = schemathesis.openapi.from_dict(create_app().openapi())


@schema.parametrize()
@hypothesis_settings(max_examples=EXAMPLES)
def test_replies_follow_the_spec(case, client):
    url = str(client.base_url)
    case.call_and_validate(base_url=url, checks=CHECKS)
    # Random bytes are never a document, so send the same options with a real one too.
    if case.media_type == "application/octet-stream":
        case.body = PAGE
        case.call_and_validate(base_url=url, checks=CHECKS)
