"""A long run of a private daemon under a mixed load; see `./dev soak`."""
