"""Users' text files, tables and word vectors."""
