"""How numbers, dates, booleans and missing values are written. Uploads and requests share these rules."""
