"""LlamaIndex's `IngestionPipeline`, set up as its docs advise. Runs in the peer's environment, in the files' folder.

It has its PyMuPDF reader, stable ids, a docstore, the cache and the pgvector store. Where a choice is left, it gets
the one that is cheaper for it: no overlap, no vector index, and no file size or date in a page's hash.
"""

import json
import time
from pathlib import Path
from statistics import mean
from types import SimpleNamespace

from llama_index.core import Document, SimpleDirectoryReader
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.readers.file import PyMuPDFReader

FITTING_ROUNDS = 4
HITS = 40
HNSW = {"hnsw_m": 16, "hnsw_ef_construction": 64, "hnsw_ef_search": 40, "hnsw_dist_method": "vector_cosine_ops"}


def read(files: list[str]) -> list[Document]:
    documents = SimpleDirectoryReader(
        input_files=files,
        filename_as_id=True,
        file_extractor={".pdf": PyMuPDFReader()},
        file_metadata=lambda path: {},
        raise_on_error=True,
    ).load_data()
    for document in documents:
        document.set_content(document.text.replace("\0", ""))  # Postgres refuses them
    return documents


def splitter(size: int) -> SentenceSplitter:
    return SentenceSplitter(chunk_size=size, chunk_overlap=0)


def fit(arguments: SimpleNamespace) -> dict[str, float]:
    """The splitter's size, in its own tokens, at which chunks have the given mean length in characters."""
    documents, size = read(arguments.files), 200
    for _ in range(FITTING_ROUNDS):
        length = mean(len(node.text) for node in splitter(size)(documents) if node.text)
        size = round(size * arguments.mean_length / length)
    return {"chunk_size": size}


def embedder(arguments: SimpleNamespace):
    import torch
    from llama_index.embeddings.huggingface import HuggingFaceEmbedding

    precision = {"dtype": getattr(torch, arguments.precision)}
    return HuggingFaceEmbedding(model_name=arguments.model, device="cpu", model_kwargs=precision)


def vector_store(arguments: SimpleNamespace, model):
    """For searches, it has its full-text and HNSW indexes."""
    from llama_index.vector_stores.postgres import PGVectorStore

    return PGVectorStore.from_params(
        connection_string=f"postgresql+psycopg2://{arguments.database}",
        async_connection_string=f"postgresql+asyncpg://{arguments.database}",
        embed_dim=model._model.get_embedding_dimension(),
        **({"hybrid_search": True, "hnsw_kwargs": dict(HNSW)} if arguments.is_searched else {}),
    )


def ingest(arguments: SimpleNamespace) -> dict[str, float]:
    model = embedder(arguments)
    tokens: list[int] = []
    model._model[0].register_forward_pre_hook(lambda _, given: tokens.append(int(given[0]["attention_mask"].sum())))
    vectors = vector_store(arguments, model)
    pipeline = IngestionPipeline(
        transformations=[splitter(arguments.chunk_size), model], docstore=SimpleDocumentStore(), vector_store=vectors
    )
    started = time.perf_counter()
    if Path(arguments.state).exists():
        pipeline.load(arguments.state)
    loading = time.perf_counter() - started
    nodes = pipeline.run(documents=read(arguments.files))
    started = time.perf_counter()
    pipeline.persist(arguments.state)
    lengths = [len(node.text) for node in nodes if node.text]
    return {
        "tokens": sum(tokens),
        "mean_length": mean(lengths or [0]),
        "state_seconds": loading + time.perf_counter() - started,
    }


def retrieve(arguments: SimpleNamespace) -> list[list[tuple[str, int, str]]]:
    """The default splitter, index and retriever. Gives the file, page and text of each question's hits."""
    from llama_index.core import VectorStoreIndex
    from llama_index.core.vector_stores import MetadataFilter, MetadataFilters

    documents = []
    for name in arguments.files:
        for page, document in enumerate(read([name]), 1):
            document.metadata = {"file_path": name, "page": page}  # as by default, both are encoded with the text
            documents.append(document)
    index = VectorStoreIndex.from_documents(documents, embed_model=embedder(arguments))

    def hits(query: str, within: str | None) -> list[tuple[str, int, str]]:
        filters = MetadataFilters(filters=[MetadataFilter(key="file_path", value=within)]) if within else None
        found = index.as_retriever(similarity_top_k=HITS, filters=filters).retrieve(query)
        return [(hit.metadata["file_path"], hit.metadata["page"], hit.text) for hit in found]

    return [hits(*question) for question in arguments.questions]


def search(arguments: SimpleNamespace) -> dict[str, list]:
    """The hybrid retriever, on what `ingest` stored. Gives the seconds and the hits' texts for each query."""
    from llama_index.core import VectorStoreIndex

    model = embedder(arguments)
    index = VectorStoreIndex.from_vector_store(vector_store(arguments, model), embed_model=model)
    half = arguments.hits // 2  # it returns the hits of both legs, and does not rank them together
    retriever = index.as_retriever(vector_store_query_mode="hybrid", similarity_top_k=half, sparse_top_k=half)
    for _ in range(2):  # the first round warms it up
        seconds, texts = [], []
        for query in arguments.queries:
            started = time.perf_counter()
            texts.append([hit.text for hit in retriever.retrieve(query)])
            seconds.append(time.perf_counter() - started)
    return {"seconds": seconds, "texts": texts}


if __name__ == "__main__":
    asked = SimpleNamespace(**json.loads(input()))
    print(json.dumps({"fit": fit, "ingest": ingest, "retrieve": retrieve, "search": search}[asked.command](asked)))
