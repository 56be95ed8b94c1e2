"""What an image shows: where the tissue is, which way is up, and whether it is a breast."""
