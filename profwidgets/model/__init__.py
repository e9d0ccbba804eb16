"""The event table and what every format shares: nesting, operator types and steps."""
