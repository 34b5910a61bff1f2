"""A LlamaIndex retriever. It needs the extra `llama-index`."""

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from knowledge_pipeline.api.citations import passage
from knowledge_pipeline.retrievers.connection import Connection, Hits


class KnowledgeRetriever(BaseRetriever):
    """A LlamaIndex retriever that returns the best `similarity_top_k` passages, scored by their relevance.

    Of a node's metadata, a language model sees only the citation.
    """

    def __init__(
        self, *, similarity_top_k: int = 4, callback_manager: CallbackManager | None = None, **options: object
    ) -> None:
        super().__init__(callback_manager=callback_manager)
        self.similarity_top_k = similarity_top_k
        self._connection = Connection.model_validate(options)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(self._connection.hits(query_bundle.query_str, self.similarity_top_k))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(await self._connection.hits_async(query_bundle.query_str, self.similarity_top_k))


def _nodes(hits: Hits) -> list[NodeWithScore]:
    """Of the metadata, a language model is shown only the citation."""
    return [
        NodeWithScore(
            node=TextNode(
                id_=metadata["chunk_id"],
                text=text,
                metadata=metadata,
                excluded_llm_metadata_keys=[key for key in metadata if key != "citation"],
                excluded_embed_metadata_keys=list(metadata),
            ),
            score=metadata["relevance"],
        )
        for text, metadata in map(passage, hits)
    ]
