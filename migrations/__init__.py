"""The Alembic history of the database, which every process applies as it starts."""
