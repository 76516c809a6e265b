"""Checks that software written elsewhere does not notice whyidle."""
