"""Extract the text of an Office document."""
