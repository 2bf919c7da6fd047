"""What the queue promises, as plain Python with no database. test_model.py compares the two."""
