"""What vendors' names mean, as data. Only this package and the readers know a vendor, and nothing here sees a table."""
