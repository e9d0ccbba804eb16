"""Files made from the same tables and figures as the widgets."""
