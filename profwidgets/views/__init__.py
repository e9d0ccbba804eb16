"""Scenes, figures, table layouts and sentences, shared by widgets and reports."""
