import asyncio
import re
import runpy
from pathlib import Path

import pytest
from langchain_tests.integration_tests import RetrieversIntegrationTests
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from pydantic import ValidationError

from knowledge_pipeline import IngestError
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline.retrievers import langchain, llama_index
from knowledge_pipeline_tests.installation import free_port, prose

ROOT = Path(__file__).parents[2]
QUESTION = "What is the bonus?"


@pytest.fixture(params=["in process", "over HTTP"])
def where(request, company, token):
    return {"library": "company"} | ({"url": company.url, "token": token} if request.param == "over HTTP" else {})


class TestLangChainsStandard(RetrieversIntegrationTests):
    retriever_constructor = langchain.KnowledgeRetriever
    retriever_query_example = QUESTION

    @pytest.fixture(autouse=True)
    def connect(self, where):
        self.where = where

    @property
    def retriever_constructor_params(self):
        return self.where | {"k": 2}


def test_langchain_documents_are_cited_and_a_call_overrides_the_groups(where):
    retriever = langchain.KnowledgeRetriever(**where, k=1, groups=["hr"])
    (own,) = retriever.invoke(QUESTION)
    assert (own.metadata["citation"], own.metadata["page_from"]) == ("company/hr/pay.md (v1), Pay", 1)
    assert asyncio.run(retriever.ainvoke(QUESTION)) == [own]
    assert retriever.invoke(QUESTION, verbose=True) == asyncio.run(retriever.ainvoke(QUESTION, verbose=True)) == [own]
    assert "garnets" in retriever.invoke(QUESTION, groups=["sales"])[0].page_content
    (around,) = retriever.invoke("Entry 2 log", where={"team": "all"}, context=9)
    assert (around.page_content, around.metadata["team"]) == (prose("bonus", 5), "all")
    with pytest.raises(ValidationError, match="group"):
        retriever.invoke(QUESTION, group=["sales"])


def test_a_llama_index_engine_is_given_the_text_with_its_citation(where):
    retriever = llama_index.KnowledgeRetriever(**where, similarity_top_k=1, groups=["hr"])
    (node,) = retriever.retrieve(QUESTION)
    assert asyncio.run(retriever.aretrieve(QUESTION)) == [node]
    assert node.score == node.metadata["relevance"]
    prompt = str(RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query(QUESTION))  # it repeats its prompt
    assert "citation: company/hr/pay.md (v1), Pay\n\nPay\n\nWhat is the bonus? Nine zircons." in prompt


def test_a_refusal_and_an_outage_are_errors_that_say_why(company):
    with pytest.raises(IngestError, match="no bearer token"):
        langchain.KnowledgeRetriever(library="company", url=company.url, token="wrong").invoke(QUESTION)
    with pytest.raises(IngestError, match="does not answer"):
        llama_index.KnowledgeRetriever(library="a", url=f"http://127.0.0.1:{free_port()}", token="x").retrieve("a")
    with pytest.raises(ValidationError, match="together"):
        langchain.KnowledgeRetriever(library="company", token="meant for a server")


def test_the_example_serves_each_group_its_own_text_and_never_the_others(company, token):
    assistant = runpy.run_path(str(ROOT / "examples/two-teams/assistant.py"))["Assistant"](
        company.url, token, "company"
    )
    for groups, expected in ((["hr"], {"zircons"}), (["sales"], {"garnets"}), ([], set())):
        answers = asyncio.run(assistant.through_each(groups, f"{QUESTION} zircons garnets"))
        assert [set(re.findall("zircons|garnets", str(each))) for each in answers.values()] == [expected] * 4
        assert all(answers.values())


def test_the_manuals_code_prints_cited_answers(company, monkeypatch, capsys):
    monkeypatch.setenv("KP_TOKEN", create_token(company.store, "handbook", can_write=False)[0])
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/agent.md").read_text(), re.DOTALL)
    assert len(blocks) == 4
    for code in blocks:
        exec(code.replace("http://127.0.0.1:8000", company.url), {})
        assert re.search(r"(?s)^handbook/travel-policy.pdf \(v1\), page.*Shanghai", capsys.readouterr().out)
