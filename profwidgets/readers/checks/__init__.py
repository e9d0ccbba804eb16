"""A load checks itself against whatever else the file says. Each check takes the events of one file of one rank."""
