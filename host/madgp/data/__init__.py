"""Files, columns, blocks of rows, conditioning and samples."""
