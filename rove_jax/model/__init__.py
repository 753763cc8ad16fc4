"""The network: pure JAX and Flax, with no I/O and no strings.

Axis names in shapes:
    rows        rows of a batch; a row holds one or more whole texts
    steps       word positions in a row
    characters  character positions in a row
    words       words in a flat list
    features    inputs made from a word's spelling
    width       a hidden layer
    dim         the output vector
"""
