"""The peers of benchmarks/percolator.py.

A rule is given as its required groups, each a list of alternative phrases, and its excluded words.
A peer has a `pid`, a list of `tunings`, and `match(texts, tuning)`, which gives a set of rule
numbers for each text.
"""
