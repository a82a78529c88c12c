"""The recap: the conversation itself, oldest first, cut down by code to a given number of bytes.

`passages`, `calls` and `results` read one item each. `lines` weighs them by their place in the conversation, and
`selection` takes the best that fit.
"""
