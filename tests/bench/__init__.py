"""The benchmarks. A table is a module with a function `measure`, and a row of TABLES in __main__.py."""
