"""The ways in which a table can hold records.

Each module has `read_records(encoder)`, which gives a corpus to fit, and `read_messages(encoder)`, which
gives messages to predict from. The id of a message is the index of the row that stands for it.
"""
