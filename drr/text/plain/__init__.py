"""The plain form of a text: what a person reads in it, however it is disguised or misspelt.

`characters` undoes what Unicode allows, `decoding` finds the likeliest words, and `reader` puts the two together.
"""
