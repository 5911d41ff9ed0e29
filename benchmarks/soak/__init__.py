"""A long run that looks for growth. docs/benchmarks.md has the result.

Images, records and releases are kept only briefly, so that their bounds are reached early. Child
processes and labelled images are not counted, and growth within the allowances goes unseen.
"""
