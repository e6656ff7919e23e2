"""The catalogue of models, their licences, and the store that holds them."""
