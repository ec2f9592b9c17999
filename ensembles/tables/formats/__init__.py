"""A reader for each format. Each gives `Cells`, and none of them decides a column's type."""
