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


def ingest(arguments: SimpleNamespace) -> dict[str, float]:
    import torch
    from llama_index.embeddings.huggingface import HuggingFaceEmbedding
    from llama_index.vector_stores.postgres import PGVectorStore

    precision = {"dtype": getattr(torch, arguments.precision)}
    model = HuggingFaceEmbedding(model_name=arguments.model, device="cpu", model_kwargs=precision)
    tokens: list[int] = []
    model._model[0].register_forward_pre_hook(lambda _, given: tokens.append(int(given[0]["attention_mask"].sum())))
    vectors = PGVectorStore.from_params(
        connection_string=f"postgresql+psycopg2://{arguments.database}",
        async_connection_string=f"postgresql+asyncpg://{arguments.database}",
        embed_dim=model._model.get_embedding_dimension(),
    )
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
    import torch
    from llama_index.core import VectorStoreIndex
    from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
    from llama_index.embeddings.huggingface import HuggingFaceEmbedding

    documents = []
    for name in arguments.files:
        for page, document in enumerate(read([name]), 1):
            document.metadata = {"file_path": name, "page": page}  # as by default, both are encoded with the text
            documents.append(document)
    precision = {"dtype": getattr(torch, arguments.precision)}
    model = HuggingFaceEmbedding(model_name=arguments.model, device="cpu", model_kwargs=precision)
    index = VectorStoreIndex.from_documents(documents, embed_model=model)

    def hits(query: str, within: str | None) -> list[tuple[str, int, str]]:
        filters = MetadataFilters(filters=[MetadataFilter(key="file_path", value=within)]) if within else None
        found = index.as_retriever(similarity_top_k=HITS, filters=filters).retrieve(query)
        return [(hit.metadata["file_path"], hit.metadata["page"], hit.text) for hit in found]

    return [hits(*question) for question in arguments.questions]


if __name__ == "__main__":
    asked = SimpleNamespace(**json.loads(input()))
    print(json.dumps({"fit": fit, "ingest": ingest, "retrieve": retrieve}[asked.command](asked)))
