"""An assistant's back end that serves two teams from one library, through each framework.

    kp ingest hr/ -l company --prefix hr --reader hr
    kp ingest sales/ -l company --prefix sales --reader sales
    export KP_TOKEN=$(kp token create -l company --application)
    kp up &
    python assistant.py hr "What is the bonus?"

A real application takes the groups from its own sign-in, and never from the user's message.
"""

import asyncio
import os
import sys
from urllib.parse import quote

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from knowledge_pipeline.retrievers import langchain, llama_index


class Assistant:
    """Each method returns the passages that the groups may read, as (citation, text)."""

    def __init__(self, url: str, token: str, library: str) -> None:
        self._url, self._token, self._library = url, token, library

    async def through_langchain(self, groups: list[str], question: str) -> list[tuple[str, str]]:
        retriever = langchain.KnowledgeRetriever(library=self._library, url=self._url, token=self._token)
        found = await retriever.ainvoke(question, groups=groups)
        return [(each.metadata["citation"], each.page_content) for each in found]

    async def through_llama_index(self, groups: list[str], question: str) -> list[tuple[str, str]]:
        retriever = llama_index.KnowledgeRetriever(
            library=self._library, url=self._url, token=self._token, groups=groups
        )
        return [(each.metadata["citation"], each.text) for each in await retriever.aretrieve(question)]

    async def through_mcp(self, groups: list[str], question: str) -> list[tuple[str, str]]:
        url = f"{self._url}/api/v1/kb/{self._library}/mcp"
        async with self._http(groups) as http, Client(streamable_http_client(url, http_client=http)) as client:
            found = await client.call_tool("search", {"query": question})
        return [(each["citation"], each["content"]) for each in found.structured_content["hits"]]

    async def through_difys_api(self, groups: list[str], question: str) -> list[tuple[str, str]]:
        """Dify itself sends no groups, so there each team gets a token of its own."""
        asked = {"knowledge_id": self._library, "query": question, "retrieval_setting": {"top_k": 4}}
        async with self._http(groups) as http:
            reply = (await http.post(f"{self._url}/retrieval", json=asked)).raise_for_status()
        return [(each["metadata"]["citation"], each["content"]) for each in reply.json()["records"]]

    async def through_each(self, groups: list[str], question: str) -> dict[str, list[tuple[str, str]]]:
        ways = (self.through_langchain, self.through_llama_index, self.through_mcp, self.through_difys_api)
        return {way.__name__: await way(groups, question) for way in ways}

    def _http(self, groups: list[str]) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {self._token}", "X-Groups": quote(",".join(groups))}
        return httpx2.AsyncClient(headers=headers, timeout=120)


if __name__ == "__main__":
    assistant = Assistant(os.environ.get("KP_SERVICE_URL", "http://127.0.0.1:8000"), os.environ["KP_TOKEN"], "company")
    for way, passages in asyncio.run(assistant.through_each(sys.argv[1].split(","), sys.argv[2])).items():
        for citation, text in passages:
            print(f"{way}: {citation}: {text}")
