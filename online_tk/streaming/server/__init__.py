"""The HTTP server. Only `app` and `listening` need the extra `serve`."""
