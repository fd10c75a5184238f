"""Reading codes and factors from files. Only `disent.readers.tables.read_table` is public."""
