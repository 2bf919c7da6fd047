"""The project's settings, as the queue reads them and as a worker's processes adjust them."""
