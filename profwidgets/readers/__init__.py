"""From files to profiles. Each format only maps its fields to the event schema."""
