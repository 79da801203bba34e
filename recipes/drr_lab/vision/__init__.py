"""Victims, rows and attacks shared by the image recipes."""
