"""From a corpus to a saved model: tokens, word targets, batches, the jitted step and the loop."""
