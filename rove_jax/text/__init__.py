"""From strings to flat arrays of characters: normalising, tokenising, alphabet and noise."""
