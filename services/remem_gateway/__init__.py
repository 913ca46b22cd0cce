"""The public REST API, the dashboard and notifications."""
