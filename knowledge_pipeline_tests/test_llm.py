import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.llm import REASONING_TOKENS, Llm
from knowledge_pipeline.settings import Settings
from knowledge_pipeline_tests.llm_servers import CannedLlm, Reply


def failure(llm, **options):
    with pytest.raises(IngestError) as caught:
        llm.ask("Be brief.", "confidential words", **options)
    assert caught.value.code is ErrorCode.LLM_FAILED
    assert "confidential" not in caught.value.message
    return caught.value


def test_the_settings_name_the_endpoint_model_and_key(canned_llm):
    settings = Settings(llm_base_url=canned_llm.base_url, llm_model="usual", llm_api_key="dummy\n")
    canned_llm.script("  Paris. ")
    assert Llm.from_settings(settings, "other").ask("Be brief.", "Capital?", temperature=0.5, max_tokens=7) == "Paris."
    [request] = canned_llm.requests
    assert (request["model"], request["temperature"], request["max_tokens"]) == ("other", 0.5, 7)
    assert request["messages"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital?"}]
    assert request["headers"]["authorization"] == "Bearer dummy"


@pytest.mark.parametrize(("url", "model"), [(None, "m"), ("http://127.0.0.1:1/v1", None)])
def test_there_is_no_llm_without_both_an_endpoint_and_a_model(url, model, canned_llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", canned_llm.base_url)
    assert Llm.from_settings(Settings(llm_base_url=url, llm_model=model)) is None


def test_nothing_from_the_openai_variables_is_sent(canned_llm, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{canned_llm.base_url}/ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nauthorization: Bearer ambient")
    canned_llm.llm(api_key="").ask("s", "u")
    assert "ambient" not in str(canned_llm.requests)


def test_a_passing_fault_is_tried_again(canned_llm):
    canned_llm.script(Reply(status=429), Reply(status=503), "At last.")
    assert canned_llm.llm().ask("s", "u") == "At last."


@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (401, 1), (404, 1), (429, 3), (500, 3)])
def test_a_refusal_names_its_status_and_whether_it_may_pass(canned_llm, status, attempts):
    canned_llm.default = Reply(status=status)
    error = failure(canned_llm.llm())
    assert f"HTTP {status}" in error.message
    assert (error.retryable, len(canned_llm.requests)) == (attempts > 1, attempts)


def test_a_slow_endpoint_times_out(canned_llm):
    canned_llm.default = Reply("Late.", delay=2)
    error = failure(canned_llm.llm(), timeout=0.05)
    assert error.retryable
    assert "KP_LLM_TIMEOUT_SECONDS" in error.message


def test_an_endpoint_that_is_down_may_come_back():
    with CannedLlm() as server:
        llm = server.llm()
    assert failure(llm).retryable


def test_an_address_without_a_scheme_is_explained(canned_llm):
    error = failure(Llm(canned_llm.base_url.removeprefix("http://"), "m"))
    assert "must begin with http" in error.message
    assert not error.retryable


@pytest.mark.parametrize("body", [{"choices": []}, {"status": "ok"}, "<html>"])
def test_a_reply_of_another_shape_is_an_error(canned_llm, body):
    canned_llm.default = Reply(body=body)
    assert "chat completion" in failure(canned_llm.llm()).message


def refusal(code, parameter=None):
    return Reply(status=400, body={"error": {"message": "confidential", "param": parameter, "code": code}})


def test_a_reasoning_model_keeps_its_limit_and_is_refused_only_at_first(canned_llm):
    def as_openai(request):
        if "max_tokens" in request:
            return refusal("unsupported_parameter", "max_tokens")
        return refusal("unsupported_value", "temperature") if "temperature" in request else "<think>Hm.</think>\nParis."

    canned_llm.default, canned_llm.model = as_openai, "reasoning"
    assert [canned_llm.llm().ask("s", prompt, max_tokens=100) for prompt in "abc"] == ["Paris."] * 3
    assert canned_llm.llm(reasoning_tokens=50).ask("s", "d", max_tokens=100) == "Paris."
    assert canned_llm.prompts == list("aaabcd")
    assert [each["max_completion_tokens"] for each in canned_llm.requests[-2:]] == [100 + REASONING_TOKENS, 150]


@pytest.mark.parametrize("reply", [refusal("invalid_value", "max_tokens"), refusal("unsupported_parameter", "model")])
def test_no_other_refusal_sends_a_prompt_again(canned_llm, reply):
    canned_llm.default = reply
    assert "HTTP 400" in failure(canned_llm.llm()).message
    assert len(canned_llm.requests) == 1


def test_a_setting_adds_fields_and_leaves_others_out(canned_llm):
    def llm(**given):
        return Llm.from_settings(Settings(llm_base_url=canned_llm.base_url, llm_model="qwen3-8b", **given))

    canned_llm.default = lambda asked: (
        "Paris." if asked.get("enable_thinking") is False else refusal("invalid_parameter")
    )
    assert 'KP_LLM_EXTRA_BODY, as to {"enable_thinking": false}' in failure(llm()).message
    assert llm(llm_extra_body='{"enable_thinking": false, "temperature": null}').ask("s", "u") == "Paris."
    assert "temperature" not in canned_llm.requests[-1]
    with pytest.raises(ValueError, match="must be a JSON object"):
        llm(llm_extra_body="enable_thinking=false")


def test_reasoning_that_only_closes_its_tag_is_dropped_and_can_be_given_room(canned_llm):
    canned_llm.script("Hm, the capital.\n</think>\n\nParis.")
    assert canned_llm.llm(reasoning_tokens=2_000).ask("s", "u", max_tokens=150) == "Paris."
    assert canned_llm.requests[0]["max_tokens"] == 2_150


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Hm, the capital of", finish_reason="length"), "cut off at its limit.*KP_LLM_REASONING_TOKENS"),
        (Reply("<think>Hm, the"), "cut off"),
        (Reply("Par", finish_reason="content_filter"), "content filter"),
        (refusal("content_filter", "prompt"), "content filter"),
        (refusal("data_inspection_failed"), "content filter"),
        (Reply("<think>Hm.</think> "), "is empty"),
    ],
)
def test_a_reply_that_is_no_whole_answer_is_an_error(canned_llm, reply, cause):
    canned_llm.default = reply
    assert re.search(cause, failure(canned_llm.llm()).message)
    assert len(canned_llm.requests) == 1


def test_requests_in_flight_are_bounded_across_the_process(canned_llm):
    canned_llm.default = Reply("Yes.", delay=0.1)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: canned_llm.llm(concurrency=2).ask("s", "u"), range(6))) == ["Yes."] * 6
    assert canned_llm.most_in_flight <= 2


def test_a_caller_that_has_left_is_not_retried_for(canned_llm):
    llm = canned_llm.llm()
    canned_llm.default = lambda request: llm.abandoned.set() or Reply(status=503)
    assert "HTTP 503" in failure(llm).message
    assert "nobody waits" in failure(llm).message
    assert len(canned_llm.requests) == 1


def test_the_client_is_not_imported_until_it_is_used():
    code = "import sys; from knowledge_pipeline.llm import Llm; Llm('http://127.0.0.1:1', 'm'); print(*sys.modules)"
    assert "httpx" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
