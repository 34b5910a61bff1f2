import os
import re

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error

from knowledge_pipeline_tests.installation import pdf_of, put

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", "6"))  # for each operation; raise it for a longer hunt
BOOK = pdf_of("Tides are posted weekly.")
# These would have the server load a model, or call an address, that the generator made up.
NOT_GENERATED = re.compile("embedding_profile|'rerank': (?!False|None)")


@pytest.mark.hypothesis
def test_no_generated_request_is_a_server_error(service):
    schema = schemathesis.openapi.from_dict(service.client().get("/openapi.json").json())
    put(service.store, {"a.pdf": BOOK})
    client = service.owner()
    file_id = client.post("/knowledge/documents/upload-preview", files={"file": ("b.pdf", BOOK)}).json()["file_id"]
    real = {"kb_id": "default", "library_id": "default", "document_id": 1, "file_id": file_id}
    statuses = set()

    def check(operation):
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(hypothesis.strategies.one_of(modes), hypothesis.strategies.sampled_from([1, 1, 1, 0]))
        def send(case, uses_real_ids):
            hypothesis.assume(not NOT_GENERATED.search(repr(case.body)))
            if uses_real_ids:  # or nearly every request would end at a 404
                case.path_parameters = {name: real.get(name, value) for name, value in case.path_parameters.items()}
            headers = {"Authorization": client.headers["Authorization"]}
            statuses.add(case.call_and_validate(service.url, headers=headers, checks=[not_a_server_error]).status_code)

        send()

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda each: (each.method.upper() == "DELETE", -len(each.path))):
        check(operation)
    assert statuses >= {200, 202, 204, 404, 422}
