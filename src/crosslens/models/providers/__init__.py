"""The built-in kinds of model. Each comes in through an entry point, as a plug-in does."""
