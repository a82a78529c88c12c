"""How text becomes passages and words, and which words are forms of one another."""
