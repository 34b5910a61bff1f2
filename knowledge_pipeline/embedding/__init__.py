"""Text and pages as vectors. Importing a module from here loads no model and no torch."""
