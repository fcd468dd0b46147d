"""SAI runs one person's AI automations and keeps them from regressing."""
