"""Text and pages as vectors and terms. Importing a module from here loads no model and no torch."""
