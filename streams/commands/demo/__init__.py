"""`demo --broker`: what the Compose file starts, as processes of one command."""
