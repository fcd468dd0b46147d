"""Looking after stored data: backups and retention."""
