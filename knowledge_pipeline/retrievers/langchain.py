"""A LangChain retriever. It needs the extra `langchain`."""

from typing import Self

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict

from knowledge_pipeline.api.citations import passage
from knowledge_pipeline.retrievers.connection import Connection, Hits


class KnowledgeRetriever(BaseRetriever, Connection):
    """A LangChain retriever that returns the best `k` passages, each with its citation in `metadata`.

    A call may override any option, as in `retriever.invoke(query, k=3, groups=["hr"])`.
    """

    model_config = ConfigDict(extra="forbid")

    k: int = 4

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **changes: object
    ) -> list[Document]:
        changed = self._with(changes)
        return _documents(changed.hits(query, changed.k))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **changes: object
    ) -> list[Document]:
        changed = self._with(changes)
        return _documents(await changed.hits_async(query, changed.k))

    def _with(self, changes: dict[str, object]) -> Self:
        changes.pop("verbose", None)  # LangChain reads it for its callbacks, and then passes it on with the rest
        return self.model_validate(dict(self) | changes)


def _documents(hits: Hits) -> list[Document]:
    return [Document(text, id=metadata["chunk_id"], metadata=metadata) for text, metadata in map(passage, hits)]
