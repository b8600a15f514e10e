"""Learning an object from examples, and matching it against postings."""
