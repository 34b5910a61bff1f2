"""Tables of contents: found in a PDF or CHM file, typed by an LLM or by hand, and applied to chunks."""

from knowledge_pipeline.contents.json_form import contents_from_json, contents_to_json, section_to_json
from knowledge_pipeline.contents.mapping import apply_contents

__all__ = ["apply_contents", "contents_from_json", "contents_to_json", "section_to_json"]
