"""Extract the text of a PDF file."""
