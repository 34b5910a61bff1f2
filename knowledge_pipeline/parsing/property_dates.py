"""Reads a document's date from its properties, and ignores the dates of templates, scans and printouts."""

import re
from collections.abc import Mapping

from knowledge_pipeline.analysis.dates import period_of

# Files made from the templates of python-docx, python-pptx, PowerPoint and Excel inherit these times.
TEMPLATE_TIMES = ("2013-12-23T23:15", "2013-01-27T09:1", "2006-08-16T00:00", "2006-09-16T00:00", "2015-06-05T18:1")
FIRST_YEAR = 1985  # 1601, 1970 and 1980 are what an unset clock shows
# The names of the meta elements that date a web page, best first.
META_DATES = (
    *("article:modified_time", "datemodified", "dcterms.modified", "article:published_time", "datepublished"),
    *("dcterms.issued", "dcterms.date", "dc.date", "citation_publication_date", "pubdate", "date"),
)
# These programs scan or print an older document, so the date of their PDF is not the document's.
_COPIER = re.compile(
    r"(?i)scan|print|capture|扫描|打印|pscript|skia|chrom|mozilla|wkhtmltopdf|quartz|ghostscript|pdfcreator|pdfium|"
    r"xerox|ricoh|canon|konica|kyocera|epson|abbyy|tesseract|ocr|ilovepdf|smallpdf|pdfsam|pdftk"
)


def property_date(text: str | None) -> str:
    """Return the date in ISO form, or "" if it is none or a default."""
    text = (text or "").strip()
    period = None if text.startswith(TEMPLATE_TIMES) else period_of(text)
    return str(period) if period and period.start.year >= FIRST_YEAR else ""


def pdf_date(properties: Mapping[str, str | None]) -> str:
    """Return the day on which a PDF was created. Its modification date is often only that of a download."""
    is_copy = any(_COPIER.search(properties.get(key) or "") for key in ("creator", "producer"))
    return "" if is_copy else property_date((properties.get("creationDate") or "").removeprefix("D:")[:8])


def meta_date(meta: Mapping[str, str]) -> str:
    return next(filter(None, (property_date(meta.get(name)) for name in META_DATES)), "")
