"""Which rank holds the job back. Each rank is reduced to a few small tables, and the job is solved from those."""
