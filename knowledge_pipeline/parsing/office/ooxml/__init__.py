"""Reads what DOCX, XLSX and PPTX share: the package, and the charts, diagrams and equations inside it."""
