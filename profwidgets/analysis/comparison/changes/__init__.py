"""What changed between two runs, and where in the user's code.

`sides` puts each run's calls in terms that both share, and `line_up` pairs them. `reasons` gathers the pairs that
differ, `speeds` judges those that do not, and `sentences` words the result for `table`.
"""
