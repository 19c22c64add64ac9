"""File input and output: readers for logs, tables and word lists, atomic writers, and the table cache."""
