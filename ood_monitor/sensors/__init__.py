"""Messages to arrays. One decoder serves live topics and bags."""
