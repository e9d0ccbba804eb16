"""What views share and what users build in them, as immutable values with no widget inside."""
