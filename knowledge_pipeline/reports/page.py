"""Renders the report as one HTML page that needs no other file, no script and no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from knowledge_pipeline.reports.news import what_changed, what_needs_attention
from knowledge_pipeline.reports.tables import BETWEEN_FINDINGS, PII_KINDS, STATUSES, LibraryReport, records

MAX_ROWS = 100  # lists of documents are cut here; the spreadsheet has them all


def render_page(report: LibraryReport, service_url: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"records": records, "number": "{:,}".format}
    pii = report.documents[PII_KINDS].astype(int).sum(axis="columns")
    return environment.get_template("page.html").render(
        report=report,
        totals=report.totals,
        news=what_changed(report.state, report.totals),
        needs=what_needs_attention(report.library, report.state, report.totals, report.gaps),
        ids={row["name"]: row["document_id"] for row in records(report.documents[["name", "document_id"]])},
        most_pii=report.documents.assign(pii=pii)[pii > 0].nlargest(10, "pii"),
        statuses=STATUSES,
        pii_kinds=PII_KINDS,
        between_findings=BETWEEN_FINDINGS,
        most_rows=MAX_ROWS,
        service_url=service_url.rstrip("/"),
    )
