"""The library's verbs: they take what users have, and give results that can speak."""
