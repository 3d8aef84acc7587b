"""The default method: short terms under any loss, found by scans and GSMX, at a price."""
