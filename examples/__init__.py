"""Small made-up tables. They are installed with the service, because Swagger UI shows them."""
