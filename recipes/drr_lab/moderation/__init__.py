"""Everyday evasions of moderation and spam filters."""
