"""The one table of stages. Asset specs, cache keys, recipes, staleness and the manual's table all derive from it."""

from knowledge_pipeline.ingest.stages.blob import blob
from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.dating import dating
from knowledge_pipeline.ingest.stages.dense_embeddings import dense_embeddings
from knowledge_pipeline.ingest.stages.index import index
from knowledge_pipeline.ingest.stages.inputs import INDEX, PARSER
from knowledge_pipeline.ingest.stages.office_preview import office_preview
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.quality_report import quality_report
from knowledge_pipeline.ingest.stages.scan_pages import scan_pages
from knowledge_pipeline.ingest.stages.sparse_embeddings import sparse_embeddings
from knowledge_pipeline.ingest.stages.stage import Stage, StageTable
from knowledge_pipeline.ingest.stages.visual_embeddings import visual_embeddings
from knowledge_pipeline.ingest.stages.visual_index import visual_index
from knowledge_pipeline.settings import ChunkSettings

CHUNKING = (*ChunkSettings.model_fields, "chunker", "pii_mask", "masker", "embedding_profile", "llm_model")

STAGES = StageTable(
    Stage(blob, parents=(), version=1),
    Stage(pages, parents=("blob",), version=1, reads=(PARSER,)),
    Stage(scan_pages, parents=("pages",), version=1),
    Stage(dating, parents=("pages",), version=2, reads=("tokenizer",)),
    Stage(chunks, parents=("pages",), version=1, reads=CHUNKING),
    Stage(quality_report, parents=("chunks",), version=2, reads=("masker",)),
    Stage(dense_embeddings, parents=("quality_report",), version=1, reads=("embedding_profile",)),
    Stage(sparse_embeddings, parents=("quality_report",), version=1, reads=("tokenizer",)),
    Stage(index, parents=("dense_embeddings", "sparse_embeddings", "dating"), version=1, reads=(INDEX,)),
    Stage(
        visual_embeddings,
        parents=("scan_pages",),
        version=1,
        reads=("visual", "visual_model", "max_scan_pages"),
        kind="visual",
    ),
    Stage(visual_index, parents=("visual_embeddings",), version=1, kind="visual"),
    Stage(office_preview, parents=("index",), version=2, kind="preview"),
)
