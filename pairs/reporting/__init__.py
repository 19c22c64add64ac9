"""`report`: one HTML page about a workdir, which needs no network and no other file."""
