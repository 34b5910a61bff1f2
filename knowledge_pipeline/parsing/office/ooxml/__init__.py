"""What DOCX, XLSX and PPTX share: the package, and the charts, diagrams, equations and numerals inside it."""
