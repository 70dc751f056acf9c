"""The built-in kinds of model. Importing one loads neither an HTTP library nor torch."""
