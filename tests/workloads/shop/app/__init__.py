"""A package, whose name is part of its modules."""
