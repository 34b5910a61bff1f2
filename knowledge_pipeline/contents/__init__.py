"""Finds tables of contents in PDF and CHM files, gives their sections types, and applies them to chunks."""

from knowledge_pipeline.contents.analysis import RejectedRow, analyze_contents
from knowledge_pipeline.contents.carry_over import carry_over
from knowledge_pipeline.contents.classification import classify_sections
from knowledge_pipeline.contents.detection import (
    DetectedContents,
    check_mappable,
    count_pages,
    detect_contents,
    read_contents,
)
from knowledge_pipeline.contents.llm_requests import CHUNK_TYPES
from knowledge_pipeline.contents.mapping import apply_contents
from knowledge_pipeline.contents.serialization import contents_from_json, contents_to_json

__all__ = [
    "CHUNK_TYPES",
    "DetectedContents",
    "RejectedRow",
    "analyze_contents",
    "apply_contents",
    "carry_over",
    "check_mappable",
    "classify_sections",
    "contents_from_json",
    "contents_to_json",
    "count_pages",
    "detect_contents",
    "read_contents",
]
