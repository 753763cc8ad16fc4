"""The network's arithmetic, written once for NumPy and for `jax.numpy`: no I/O and no strings.

Axis names in shapes:
    rows        rows of a batch; a row holds one or more whole texts
    steps       word positions in a row
    characters  character positions in a flat list of words
    words       words in a flat list
    entries     words in the lexicon
    readings    the entries that one word may stand for
    features    inputs made from a word's spelling
    width       a hidden layer
    dim         the output vector
"""
