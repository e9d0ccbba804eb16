"""How far the clocks of the ranks are apart."""
