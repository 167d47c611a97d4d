"""Validation and sanitizing of provider output, and injection and phishing warnings."""
