"""Transformers models in this process. Evaluation and training share these modules."""
