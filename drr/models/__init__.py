"""Other people's models, for both adapters: finding them, loading them safely, and running them undisturbed."""
