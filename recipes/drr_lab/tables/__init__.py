"""The docs' tables, as Markdown made from the committed result files."""
