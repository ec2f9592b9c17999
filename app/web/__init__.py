"""What all routes share: the application, errors, request bodies and the OpenAPI document."""
