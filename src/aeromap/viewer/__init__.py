"""The web pages that show a map. They work offline."""
